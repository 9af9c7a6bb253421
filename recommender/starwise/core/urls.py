"""Text about URLs that is safe to show: credential redaction and TLS failure reasons."""

import re

_SECRET_PARAMETER = re.compile(
    r"""
    ( [?&;] [\w.-]*
      (?: pass (?:word|wd|phrase)? | pwd | secret | token | key | sig (?:nature)?
        | credentials? | auth (?:orization)? | odbc_connect ) = )
    [^&\s]+? (?= & | [.,:;'")\]]* (?:\s|$) )  # punctuation after the URL is not in the value
    """,
    re.IGNORECASE | re.VERBOSE,
)
# `urlsplit` ends the authority at the first / ? or #, which an unescaped password may contain.
_USERINFO = re.compile(
    r"""
    (?<=://)
    (?: [^\s/?\#:\[]* : (?: \S*@ | (?!\d+\b) \S [^\n@]* @ (?:\S*@)? )  # user:password@
      | [^\s/?\#]*@ )                                                  # token@
    """,
    re.VERBOSE,
)
_CERTIFICATE_FAILURE = re.compile(r"certificate verify failed: (.+?)\.? \(_ssl\.c")


def redact_urls(text: str) -> str:
    """Remove the credentials from every URL in `text`, which may itself be one URL.

    The user and password are dropped, and a secret query parameter's value becomes `***`. An
    ambiguous URL loses too much rather than too little: `host:80/a@b` is read as a password.
    """
    return _USERINFO.sub("", _SECRET_PARAMETER.sub(r"\1***", text))


def find_certificate_failure(error_text: str) -> str | None:
    """Return OpenSSL's reason for rejecting a certificate, if `error_text` quotes one."""
    match = _CERTIFICATE_FAILURE.search(error_text)
    return match[1].replace("\\", "") if match else None
