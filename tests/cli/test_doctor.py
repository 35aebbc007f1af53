import json
import tomllib
from pathlib import Path

import pytest
from support.chat_server import say
from support.command import KEY
from support.json_server import add_routes


def findings(lodger, *arguments, **options):
    return {each["id"]: each for each in json.loads(lodger("doctor", "--json", *arguments, **options).stdout)}


def broken(found):
    return {name: each["detail"] for name, each in found.items() if each["status"] == "broken"}


def test_a_sound_home_passes_with_no_request_and_no_key_shown(lodger):
    lodger.will(say("Hello."))("Hi.")
    report = lodger("doctor").stdout
    assert "work/big" in report and "WORK_API_KEY (.env)" in report and "sessions: 1;" in report
    assert KEY not in report and len(lodger.server.requests) == 1


def test_the_report_is_short_and_ends_with_what_needs_mending(lodger):
    (lodger.home / ".env").write_text("")
    *_, trouble, remedy, _, verdict = lines = lodger("doctor", status=1).stdout.splitlines()
    assert "Set WORK_API_KEY" in trouble and "lodger setup" in remedy and verdict.startswith("Broken: model.")
    in_full = lodger("doctor", "--all", status=1).stdout
    assert all(word in in_full and word not in "".join(lines) for word in ("enforces:", "lodger[mcp]", "channels"))


def test_every_extra_and_key_is_named_and_a_local_server_is_left_alone(lodger):
    asked = add_routes(lodger.server, {})
    lodger.configure('server = "llamacpp"')("config", "set", "providers.work.api_key_env", '["WORK_API_KEY", "SPARE"]')
    found = findings(lodger, env={"SPARE": "sk-spare"})
    assert {found[f"lodger[{name}]"]["status"] for name in ("bedrock", "vertex", "otel")} == {"ok"}
    assert "SPARE (environment)" in found["keys"]["detail"] and "first use" in found["model"]["detail"] and not asked


def test_the_extras_are_those_of_the_package(lodger):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    names = extras.keys() - {"all", "dev"}
    found = {id: each["status"] for id, each in findings(lodger).items() if id.startswith("lodger[")}
    assert found == {f"lodger[{name}]": "ok" for name in names}
    assert set(extras["all"][0].removeprefix("lodger[").removesuffix("]").split(",")) == names


def test_a_first_run_is_pointed_to_setup_and_nothing_is_made(lodger):
    found = findings(lodger, env={"LODGER_HOME": str(lodger.project / "new")})
    assert "lodger setup" in found["model"]["remedy"] and not list(lodger.project.iterdir())


def test_warnings_come_with_remedies_and_do_not_fail(lodger):
    (lodger.home / ".env").chmod(0o644)
    (lodger.project / ".lodger").mkdir()
    (lodger.project / ".lodger" / "config.toml").write_text("modle = 1")
    found = findings(lodger, env={"WORK_API_KEY": "sk-from-the-shell", "PATH": str(lodger.project)})
    assert "chmod 600" in found[".env"]["remedy"] and "unset WORK_API_KEY" in found["keys"]["remedy"]
    assert "lodger trust" in found["trust"]["remedy"]
    assert found["git"]["status"] == "absent" and "Install" in found["git"]["remedy"]
    assert "sk-" not in json.dumps(found)
    lodger("trust")
    assert "Did you mean 'model'?" in "".join(broken(findings(lodger, status=1)).values())


@pytest.mark.parametrize(
    ("file", "content", "check", "complaint"),
    [
        ("config.toml", "\nmodle = 1", "settings", "line 2"),
        ("config.toml", 'model = "wrok/big"', "model", "no provider 'wrok'"),
        ("config.toml", 'model = "local/gone.gguf"', "model", "gone.gguf"),
        (".env", f"WORK_API_KEY='{KEY}", ".env", "line 1"),
        (".env", "", "model", "Set WORK_API_KEY"),
        ("lodger.db", "Not a database at all. " * 100, "store", "is damaged"),
        ("extensions/odd.py", "print(1); import no_such_module", "extensions", "no_such_module"),
        ("trust.json", "{", "trust", "trust.json"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_broken_is_named(lodger, file, content, check, complaint):
    (lodger.home / file).parent.mkdir(exist_ok=True)
    (lodger.home / file).write_text(content)
    found = findings(lodger, status=1)
    assert list(broken(found)) == [check] and complaint in broken(found)[check]
    assert KEY not in json.dumps(found) and "bash" in found


def test_a_remedy_is_for_the_profile_in_use(lodger):
    (lodger.home / "profiles" / "job").mkdir(parents=True)
    assert findings(lodger, "--profile", "job")["model"]["remedy"] == "Run: lodger --profile job setup"


def test_a_home_that_is_not_there(lodger):
    assert "lodger setup --profile job" in broken(findings(lodger, "--profile", "job", status=1))["home"]
    assert "not a folder" in broken(findings(lodger, status=1, env={"LODGER_HOME": str(lodger.home / ".env")}))["home"]
