"""Trees and matrices of relatedness."""

import numpy as np
import pytest

from stanmake.errors import UserError
from stanmake.models.formula.matrices import covariance_root

TREE = "((Sp_a:1,Sp_b:1)95:3,(Sp_c:2,Sp_d:2):2)"
LEVELS = ["Sp c", "Sp a", "Sp d", "Sp b"]
SHARED = np.array([[4, 0, 2, 0], [0, 4, 0, 3], [2, 0, 4, 0], [0, 3, 0, 4]]) / 4
TRANSLATED = """#nexus
[ape]
BEGIN TAXA; DIMENSIONS NTAX = 4; TAXLABELS Sp_a Sp_b Sp_c Sp_d; END;
BEGIN TREES;
  TRANSLATE 1 Sp_a, 2 Sp_b, 3 Sp_c, 4 Sp_d;
  TREE * one = [&R] ((1[&rate=1]:1,2:1):3,(3:2,4:2):2);
END;
"""


@pytest.fixture
def covariance(tmp_path):
    def of(text, levels=LEVELS, encoding="utf-8"):
        (tmp_path / "a").write_bytes(text.encode(encoding))
        root = covariance_root(tmp_path / "a", levels, "sp")
        return root @ root.T

    return of


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        f"{TREE};",
        f"\r\n[&R] {TREE}:7;\r\n",
        f"(Far:200,({TREE}:96,Out):100);",
        "((Sp_a:1,(Sp_b:0.5,x:9):0.5):3,y:1,(Sp_c:2,Sp_d:2):2);",
        f"#NEXUS\nBEGIN TREES;\nTREE t1 = [&R] {TREE};\nEND;\n",
        TRANSLATED,
    ],
)
def test_format_and_unused_tips_change_nothing(covariance, text, encoding):
    np.testing.assert_allclose(covariance(text, encoding=encoding), SHARED, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{TREE};\n{TREE};", "several trees"),
        (f"#NEXUS\nBEGIN TREES;\nTREE a = {TREE};\nTREE b = {TREE};\nEND;", "several trees"),
        ("#NEXUS\nBEGIN TAXA; DIMENSIONS NTAX = 1; TAXLABELS a; END;", "no tree"),
        (TRANSLATED[:-20], "not a readable NEXUS tree"),
    ],
)
def test_a_file_must_hold_one_tree(covariance, text, words):
    with pytest.raises(UserError, match=words):
        covariance(text)


def test_a_deep_ladder(covariance):
    tips, text = 1200, "t0:1"
    for tip in range(1, tips):
        text = f"({text},t{tip}:{tip}):1"
    # Tips i and j part at the age max(i, j), in a tree of height 1199.
    ages = np.maximum.outer(np.arange(tips), np.arange(tips)) * (1 - np.eye(tips))
    found = covariance(text + ";", [f"t{tip}" for tip in range(tips)])
    np.testing.assert_allclose(found, 1 - ages / (tips - 1), atol=1e-9)


@pytest.mark.parametrize("names", [["01", "02"], ["NA", "EU"], ["1.1", "1.10"], ["57", "33"]])
def test_a_matrixs_names_are_read_as_written(covariance, names):
    text = "id,{0},{1}\n{0},2,0.5\n{1},0.5,1\n".format(*names)
    np.testing.assert_allclose(covariance(text, names[::-1]), [[1, 0.5], [0.5, 2]])
