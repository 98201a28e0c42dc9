import httpx
import pytest


@pytest.mark.parametrize(
    ("path", "content_type"),
    [
        ("", "text/html"),
        ("static/scripts/main.js", "text/javascript"),
        ("static/vendor/openchemlib.js", "text/javascript"),
        ("static/vendor/openchemlib.LICENSE.txt", "text/plain"),
    ],
)
def test_static_files_are_public_with_same_origin_policy(home_url, path, content_type):
    response = httpx.get(home_url + path, trust_env=False)
    assert response.headers["content-type"].startswith(content_type)
    rules = [rule.split() for rule in response.headers["content-security-policy"].split(";")]
    assert ["default-src", "'none'"] in rules
    assert {source for _, *sources in rules for source in sources} == {"'none'", "'self'", "data:"}


@pytest.mark.parametrize("path", ["absent.js", "scripts", "%2e%2e/__init__.py", "%00"])
def test_invalid_static_path_returns_404(service, path):
    assert service.get(f"/static/{path}").status_code == 404
