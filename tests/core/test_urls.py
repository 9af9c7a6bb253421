import pytest

from starwise.core.urls import redact_urls


@pytest.mark.parametrize(
    "password",
    ["plain", "a/b", "a#b", "a?b", "a@b", "a:b", "12/34", "a b", "a'b", "[a]", "a://b", ""],
)
def test_password_is_removed(password):
    assert redact_urls(f"postgresql://me:{password}@db:5432/x") == "postgresql://db:5432/x"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://token@host/path", "https://host/path"),
        ("redis://:secret@host", "redis://host"),
        ("https://me@corp:a/b@host", "https://host"),
        ("http://me:secret@[::1]:80/", "http://[::1]:80/"),
        (
            "postgresql://db/x?user=me&password=a#b@c&ssl=1",
            "postgresql://db/x?user=me&password=***&ssl=1",
        ),
        ("s3://b/k?X-Amz-Signature=1&API_KEY=2", "s3://b/k?X-Amz-Signature=***&API_KEY=***"),
        (
            "Max retries with url: /a?access_token=1 (why)",
            "Max retries with url: /a?access_token=*** (why)",
        ),
        (
            "From 'http://a:1@one/x?sig=2' to tcp://b:3@two:8786.\nMail me@example.org.",
            "From 'http://one/x?sig=***' to tcp://two:8786.\nMail me@example.org.",
        ),
    ],
)
def test_every_credential_in_text_is_redacted(text, expected):
    assert redact_urls(text) == expected
    assert redact_urls(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "sqlite:////home/me@corp/mlflow.db",
        "https://host/@name?author=me&email=me@example.org",
        "http://127.0.0.1:5000/#/experiments/1/runs?workflowType=machine_learning",
        "http://host:80 is down: mail me@example.org",
    ],
)
def test_text_without_credentials_is_unchanged(text):
    assert redact_urls(text) == text
