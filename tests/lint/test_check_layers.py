"""The check of layers and circles finds each kind of fault, in small trees made for it."""
import subprocess
import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).with_name("check_layers.py").resolve()
CLEAN = {
    "bot/cli/main.c": '#include "bot/store/db.h"\nint main(void) { return db(); }',
    "bot/store/db.h": "int db(void);",
    "bot/store/db.c": "int parse(void); int db(void) { return parse(); }",
    "parsers/util/text.c": "int parse(void) { return 0; }",
}


def calls(name, other):
    return f"int {other}(void); int {name}(void) {{ return {other}(); }}"


def check(top, files):
    for name, text in {**CLEAN, **files}.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text + "\n")
    for source in list(top.rglob("*.c")):
        name = source.relative_to(top)
        (top / "obj" / name.parent).mkdir(parents=True, exist_ok=True)
        subprocess.run(["cc", "-I.", "-c", name, "-o", "obj" / name.with_suffix(".o")],
                       cwd=top, check=True)
    return subprocess.run([sys.executable, CHECK, "obj"], cwd=top, capture_output=True, text=True)


def test_calls_that_go_down_pass(tmp_path):
    done = check(tmp_path, {})
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("files, fault", [
    ({"bot/model/a.h": '#include "bot/store/db.h"'}, "bot/model/a.h includes bot/store/db.h, but"),
    ({"runner/a.c": calls("a", "db")}, "runner/a.c uses db, but"),
    ({"include/a.h": '#include "bot/store/db.h"'}, "include/a.h includes bot/store/db.h"),
    ({"bot/other/a.h": ""}, "bot/other/a.h is in no layer"),
    ({"bot/web/a.c": calls("a", "b"), "bot/web/b.c": calls("b", "c"),
      "bot/web/c.c": calls("c", "a")}, "bot/web/a.c > bot/web/b.c > bot/web/c.c > bot/web/a.c"),
    ({"bot/web/a.h": '#include "b.h"', "bot/web/b.h": '#include "bot/web/a.h"'},
     "bot/web/a.h > bot/web/b.h > bot/web/a.h"),
    ({"bot/forge/a.h": '#include "bot/store/db.h"', "bot/forge/b.c": calls("b", "parse"),
      "bot/store/c.c": calls("c", "b")}, "bot/forge/ > bot/store/ > bot/forge/"),
    ({"bot/web/a.h": '#include "sub/b.h"', "bot/web/sub/b.h": '#include "bot/web/c.h"',
      "bot/web/c.h": ""}, "bot/web/ > bot/web/sub/ > bot/web/"),
])
def test_a_fault_is_named(tmp_path, files, fault):
    done = check(tmp_path, files)
    assert done.returncode == 1
    assert fault in done.stdout
