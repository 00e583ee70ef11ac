from atlas.labelling.desk import Desk
from tests.export.helpers import command
from tests.labelling.loop import Loop, answered, labels, read, write
from tests.test_docs import blocks, commands


def test_the_guides_commands_make_two_rounds(pile, downloads, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    loop = Loop(tmp_path / "results")
    monkeypatch.setattr("atlas.cli.commands.add", lambda _, request, *__: loop.run(request))
    write("pile.csv", [{"path": path, "group": path.stem} for path in pile.iterdir()])
    propose, first, select, second = commands("docs/labelling.md")
    assert [command(*propose), command(*first, "--count", 25)] == [0, 0]
    write(
        downloads / f"{Desk(loop.results, loop.name).download}.csv",
        rows := answered(read(loop.table)),
    )
    assert [command(*select), command(*second)] == [0, 0]
    assert {clip.path: clip.label for clip in loop.clips if clip.label} == labels(rows)
    printed = capsys.readouterr().out
    for words in ("clips have a label.", "spread over the corpus", "where the probe is unsure"):
        assert words in printed
        assert words in "".join(blocks("docs/labelling.md", "text"))
    assert "labels  test accuracy" in printed
