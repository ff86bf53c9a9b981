import json
from typing import Annotated, Any, Literal

import msgspec
import pytest

from allotter.documents import (
    MAX_DEPTH,
    DocumentError,
    check,
    parse_document,
    read_document,
)

CLEAN = "a:\n  - {b: 010, c: no}\n  - {b: 1:30, c: é😀}\nd: ~\n"
DATA = {"a": [{"b": "010", "c": "no"}, {"b": "1:30", "c": "é😀"}], "d": None}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        f"---\n{CLEAN}---\nignored: true\n",
        "a: [&x {b: 010, c: no}, {c: é😀, <<: [{b: 1:30}, *x]}]\nd:",
        json.dumps(DATA, indent="\t"),
        json.dumps(DATA, ensure_ascii=False).encode("utf-16"),
        "{a: [{b: 010, c: no}, {b: 1:30, c: é😀}], d: null}",
    ],
)
def test_every_way_to_save_a_file_reads_the_same(content):
    assert parse_document(content, "f").data == DATA


def test_json_scalars_keep_their_spelling():
    assert parse_document("[1.10, 1e3, true, null]", "f").data == ["1.10", "1e3", "true", None]


def test_positions():
    document = parse_document(CLEAN, "f")
    assert document.locate(("a", 1, "c")) == document.locator("a")((1, "c")) == "f:3:15"
    assert document.locate(("a", 1, "missing")) == "f:3:5"
    assert parse_document('\t{"a": "\\ud83d\\ude00",\n\t"b": 1}', "f").locate(("b",)) == "f:2:2"
    assert parse_document("a: &x {k: 1}\nb: {<<: *x}", "f").locate(("b", "k")) == "f:1:8"


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(MAX_DEPTH))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param("a: 1\nb: 2\na: 3", "f:3:1: the key 'a' is repeated", id="repeat"),
        pytest.param('{"a": 1, "a": 2}', "f:1:10: the key 'a' is repeated", id="json-repeat"),
        pytest.param("a:\n\tb: 1", "f:2:1: .*not tabs", id="tab"),
        pytest.param("a:\xa01\nb: 2", "f:2:2: .*no-break space", id="no-break-space"),
        pytest.param("```yaml\na: 1\n```", "Markdown fence", id="fence"),
        pytest.param('{\n// why\n"a": 1}', "does not start a comment", id="comment"),
        pytest.param("a: 1\nb: \0", "f:2:4: .*control characters", id="nul"),
        pytest.param(b"a: 1\nb: caf\xe9", "f:2: not valid UTF-8", id="latin-1"),
        pytest.param("a: \ud800", "not valid UTF-8", id="surrogate"),
        pytest.param("a: &x [*x]", "no complete anchor", id="cycle"),
        pytest.param("[a]: b", "a key must be text", id="list-key"),
        pytest.param("<<: text", "takes a mapping", id="merge"),
        pytest.param("[" * 1_000_000, "nested more than|nesting depth", id="deep-flow"),
        pytest.param("- " * 100_000, "nested more than", id="deep-block"),
        pytest.param(TOWER, "nested more than", id="deep-aliases"),
        pytest.param(BOMB, "aliases expand", id="bomb"),
    ],
)
def test_bad_documents(content, message):
    with pytest.raises(DocumentError, match=message):
        parse_document(content, "f")


def test_files_that_cannot_be_read(tmp_path):
    for path in (tmp_path, tmp_path / "missing", "a\0b"):
        with pytest.raises(DocumentError, match="cannot be read"):
            read_document(path)
    (tmp_path / "big").write_text("a: 123456789")
    with pytest.raises(DocumentError, match="larger than the limit of 10 bytes"):
        read_document(tmp_path / "big", max_bytes=10)


class Step(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    count: Annotated[int, msgspec.Meta(ge=1)] = 1
    style: Literal["hard", "soft"] = "soft"
    resources: dict[str, int | str] = {}
    node: str | msgspec.UnsetType | None = msgspec.UNSET
    extra: Any = None


def test_scalars_are_read_by_the_type_of_their_field():
    data = parse_document("[{id: 007, count: 0x10, style: ~, node: ~, extra: [1]}]", "f").data
    assert check(data, list[Step]) == ([Step("007", 16, node=None, extra=["1"])], [])
    step, problems = check({"id": 7, "resources": {"a": 1, "b": "2"}}, Step)
    assert (step, problems) == (Step("7", resources={"a": 1, "b": "2"}), [])


def test_every_problem_is_reported():
    _, problems = check([{"cuont": 2}, {"id": [], "count": 0, "style": "x"}], list[Step])
    assert problems == [
        ((0, "cuont"), "unknown key 'cuont'; did you mean 'count'?"),
        ((0, "id"), "the key 'id' is required"),
        ((1, "id"), "id: expected text, not a list"),
        ((1, "count"), "count: expected a number >= 1, not 0"),
        ((1, "style"), "style: expected hard or soft, not 'x'"),
    ]
