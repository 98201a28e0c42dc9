import subprocess
import sys
from dataclasses import fields

import pytest
from pydantic import ValidationError

from congener import Limits
from congener_service.settings import Settings


@pytest.mark.parametrize("limit", [limit.name for limit in fields(Limits)])
def test_every_limit_is_a_setting(limit, monkeypatch):
    monkeypatch.setenv(f"CONGENER_{limit.upper()}", "7")
    assert Settings().limits == Limits(**{limit: 7})
    with pytest.raises(ValidationError):
        Settings(**{limit: 0})


def test_allowed_hosts_and_root_path_are_normalized(monkeypatch):
    monkeypatch.setenv("CONGENER_ALLOWED_HOSTS", "chem.lab, 10.0.0.7")
    monkeypatch.setenv("CONGENER_ROOT_PATH", "tools/congener/")
    settings = Settings()
    assert settings.allowed_hosts == ("chem.lab", "10.0.0.7")
    assert settings.root_path == "/tools/congener"
    assert Settings.model_validate_json(settings.model_dump_json()) == settings


def test_keywords_override_variables_and_empty_variables_are_ignored(monkeypatch):
    for name, value in {"PORT": "81", "HOST": "::1", "WORKERS": "", "no_auth": "yes"}.items():
        monkeypatch.setenv(f"CONGENER_{name}", value)
    monkeypatch.setenv("CONGENER_URL", "not a setting")
    settings = Settings(port=82)
    assert (settings.port, settings.host, settings.workers) == (82, "::1", None)
    assert not settings.requires_auth
    with pytest.raises(ValidationError):
        Settings(prot=82)


def test_settings_and_api_keys_import_no_heavy_modules():
    code = "import sys, congener_service.auth.api_keys\n"
    code += "print({'fastapi', 'numba', 'rdkit'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
