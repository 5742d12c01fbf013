"""The store uses nothing that came after SQLite 3.26, which is RHEL 8's."""
import re

import pytest

from support.base import ROOT

NEWER = re.compile(
    r"\bVACUUM INTO\b|\bRETURNING\b|\bNULLS (FIRST|LAST)\b|\bGENERATED ALWAYS\b|\bSTRICT\b"
    r"|\bDROP COLUMN\b|\bMATERIALIZED\b|\b(RIGHT|FULL) (OUTER )?JOIN\b|\bIS (NOT )?DISTINCT FROM\b"
    r"|\bFILTER \(|\bON CONFLICT DO UPDATE\b|->>|\bsqlite_schema\b"
    r"|\b(iif|unixepoch|format|concat|concat_ws|string_agg|substring|octet_length|sign|floor|ceil"
    r"|pow|sqrt|ln|json_\w+)\(")


def statements(path):
    """Of a C file, its strings, with neighbours joined."""
    text = path.read_text()
    if path.suffix == ".sql":
        return re.sub(r"--.*", "", text)
    return "\n".join(re.findall(r'"(?:\\.|[^"\\\n])*"', re.sub(r'"[\s\\]+"', "", text)))


def test_the_store_keeps_to_old_sql():
    paths = [path for path in (ROOT / "bot" / "store").rglob("*") if path.suffix in (".c", ".h", ".sql")]
    assert paths
    assert [(path.name, found[0]) for path in paths for found in NEWER.finditer(statements(path))] == []


@pytest.mark.parametrize("code", ['run("VACUUM "\n    "INTO ?");', 'run("SELECT iif(a, 1, 2)");'])
def test_newer_sql_is_found(tmp_path, code):
    (tmp_path / "a.c").write_text(code)
    assert NEWER.search(statements(tmp_path / "a.c"))
