import tarfile
from io import BytesIO
from pathlib import Path

import pytest
from PIL import Image

from tests.serving.explorer.reading import address_of, ids, region, words
from tests.support import listed
from twinbeat.pipeline.workspace import Workspace

RELEASED = sorted(Path(__file__).parents[2].glob("released/format-*.tar.xz"))


def test_a_further_field_is_shown_where_it_tells_twins_apart(small_site):
    twins = words(small_site.get("/?q=blue").text)
    assert "small city Paris brand Acme state used size S" in twins
    assert "large city Paris brand Acme state used size L" in twins
    assert "size L" in words(region(small_site.get("/explore/item?item=small"), "List"))
    assert "size" not in words(small_site.get("/?q=nice").text)
    assert "tags folding, oak" in words(
        region(small_site.get("/explore/item?item=red"), "Fields").replace("</dt>", " ")
    )


@pytest.mark.parametrize(
    ("item", "reasons"),
    [
        ("stray", ["Not in the catalogue."]),
        ("coming", ["Not yet published. Its time comes on 2200-01-02 00:00 UTC."]),
        ("expired", ["Expired. It expired on 2021-03-04"]),
        ("old", ["Too old. It dates from 1990-05-06"]),
        ("blocked", ["Blocked.", "Expired."]),
    ],
)
def test_an_unlisted_item_gives_every_reason_and_no_other(small_site, item, reasons):
    notice = region(small_site.get("/explore/item", params={"item": item}), "Not listed")
    assert notice.count("<p>") == len(reasons)
    assert all(reason in words(notice) for reason in reasons)


def test_the_default_list_is_first_and_fillers_are_set_apart(small_site):
    page = small_site.get("/explore/item?item=small")
    assert "Not listed" not in page.text
    chosen, fillers = region(page, "List").split("item-knn has no more to offer")
    assert ids(chosen) == ["large"]
    assert ids(chosen + fillers) == listed(small_site.get("/similar?item=small").json())
    other = small_site.get(address_of(region(page, "popular"), "popular"))
    assert "This is not the default model" in region(other, "List")
    assert ids(region(other, "item-knn")) == ["large"]


def test_a_picture_is_served_as_a_small_jpeg(small_site):
    response = small_site.get("/explore/picture?item=red&column=photo")
    image = Image.open(BytesIO(response.content))
    assert (response.headers["content-type"], image.format) == ("image/jpeg", "JPEG")
    assert image.size == (480, 320)
    assert image.getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=3)


def test_nothing_but_a_named_local_raster_image_is_served(small_site):
    asked = [(item, "photo") for item in ("drawing", "remote", "missing", "pipe", "push", "nobody")]
    for item, column in [*asked, ("red", "city"), ("items/unnamed.png", "photo")]:
        response = small_site.get("/explore/picture", params={"item": item, "column": column})
        assert response.status_code == 404, item
    assert "pictures.invalid" not in small_site.get("/explore/item?item=remote").text


@pytest.mark.parametrize("archive", RELEASED, ids=lambda file: file.name)
def test_a_release_of_an_earlier_twinbeat_has_every_page(archive, served, tmp_path):
    with tarfile.open(archive) as files:
        files.extractall(tmp_path, filter="data")
    client = served(Workspace(tmp_path))
    assert ids(client.get("/?q=chair+furniture").text)
    assert "Live release" in client.get("/explore/release").text
    shown = ids(region(client.get("/explore/user?user=user-3"), "List"))
    assert shown == listed(client.get("/recommend?user=user-3").json())
    notice = region(client.get("/explore/item?item=ad-11"), "Not listed")
    assert ("does not record why" in notice) == (archive.name == "format-1.tar.xz")
