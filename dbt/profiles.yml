starwise:
  target: dev
  outputs:
    # An empty database, for dbt parse, ls, compile and docs generate.
    dev:
      type: duckdb
      path: ":memory:"
      config_options:
        autoinstall_known_extensions: false

    # The pipeline's target. dbt runs in the build directory: relative paths are the same in every
    # run, which keeps the partial parse valid.
    build:
      type: duckdb
      path: build.duckdb
      threads: 1
      config_options:
        autoinstall_known_extensions: false
        temp_directory: scratch
        memory_limit: "{{ env_var('STARWISE_DUCKDB_MEMORY', '4GB') }}"
      settings:
        TimeZone: UTC
