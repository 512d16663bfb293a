import base64
import io
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import napari_sparse_denoise as nsd
from tests.helpers import flat

HOSTILE = '</title><script>alert(1)</script><img src="//x"> {{ 7*7 }} $\\frac$ µ'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_names_stay_text(tmp_path):
    raw, path = flat((96, 96)), tmp_path / "report.html"
    nsd.denoise_file(raw, tmp_path / "out.npy", "ddtf")
    record = nsd.read_record(tmp_path / "out.npy")
    record = record.model_copy(update={"references": [HOSTILE]})
    labels = np.arange(96 * 96).reshape(96, 96) // 48
    outcome = nsd.check(raw, np.load(tmp_path / "out.npy"), model=record, labels=labels)
    outcome.save_report(path, title=HOSTILE)

    page = Page(path)
    assert "script" not in page.tags
    assert page.text.count(HOSTILE) == 3
    assert all(line in page.text for line in outcome.channels[0].lines)
    assert "The 100 of 191 that moved most" in page.text
    assert len(page.links) == 2
    for link in page.links:
        picture = base64.b64decode(link.removeprefix("data:image/png;base64,"), validate=True)
        assert np.std(Image.open(io.BytesIO(picture))) > 10
    with pytest.raises(FileExistsError):
        outcome.save_report(path)
