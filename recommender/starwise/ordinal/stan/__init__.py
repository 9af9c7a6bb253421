"""Installing CmdStan, compiling Stan programs and running them."""
