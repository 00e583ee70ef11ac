from atlas.corpora.tables import list_table
from tests.labelling.loop import Loop, labels, read
from tests.report.browsing import PHONE, visiting

HOSTILE = [
    "=cmd|' /C calc'!A0",
    '</script><img src=x onerror="alert(1)">',
    'é, "b";-c',
    "-1",
    "'+x",
]
ENDINGS = ["<b>;=1+1", ', "x" & <i>', "\\ \n"]


def saved(tab, downloads):
    with tab.expect_download() as waiting:
        tab.keyboard.press("Control+s")
    waiting.value.save_as(file := downloads / waiting.value.suggested_filename)
    return file


def status(tab):
    return tab.locator("#status").inner_text()


def test_labels_given_by_key_survive_and_come_back_unchanged(browser, loop, pile, downloads):
    for n, file in enumerate(sorted(pile.iterdir())):
        file.rename(pile / f"{file.stem}{ENDINGS[n % 3]}.wav")
    loop.select(pile, ["whisper-tiny"])
    rows, page = loop.suggest(9), loop.table.with_suffix(".html").as_uri()
    paths = [str(entry.path) for entry in list_table(loop.table, {}).entries]
    assert sorted(paths) == sorted(map(str, pile.iterdir()))

    with visiting(browser, loop.results.parent) as tab:
        tab.goto(page)
        assert tab.locator("#name").text_content() == paths[0].rpartition("/")[2]
        for text in [*HOSTILE, "mistyped"]:
            tab.keyboard.press("Enter")
            tab.keyboard.insert_text(text)
            tab.keyboard.press("Enter")
        for key in ("Backspace", "2", "."):
            tab.keyboard.press(key)
        tab.reload()
        assert status(tab).startswith("6 labelled, 1 skipped, 2 left. Not saved")
        assert tab.locator("#classes bdi").all_text_contents() == HOSTILE
        assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        tab.keyboard.press("Space")
        tab.wait_for_function("() => audio.duration >= 0.3 && audio.currentTime > 0")
        file = saved(tab, downloads)
        entries = list_table(file, {}).entries
        assert [entry.label for entry in entries[:7]] == [*HOSTILE, HOSTILE[1], ""]
        assert [str(entry.path) for entry in entries] == paths
        assert read(file)[6]["picked"] == "skipped"
        assert read(file)[7:] == rows[7:]
        assert read(file)[0]["label"] == f"'{HOSTILE[0]}"

        # The next round has what was saved, and still saves the one label that was not.
        tab.keyboard.press("4")
        assert labels(loop.suggest(3)) == labels(read(file))
        tab.goto(page)
        assert "never saved: 1." in tab.locator("#notice").inner_text()
        assert tab.locator("#classes bdi").all_text_contents() == HOSTILE
        assert labels(read(saved(tab, downloads))) == labels(read(loop.table)) | {
            rows[7]["path"]: "-1"
        }

        other = Loop(loop.results.with_name("other"))
        other.select(pile, ["whisper-tiny"])
        assert other.suggest(9) == rows
        tab.goto(other.table.with_suffix(".html").as_uri())
        assert status(tab).startswith("0 labelled, 0 skipped, 9 left.")
