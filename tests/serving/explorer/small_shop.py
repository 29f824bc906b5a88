"""A few items, each with something for a page to explain."""

import os

from PIL import Image

from tests.meaning import beats
from tests.warehouse.shop import CATALOGUE, LOG, Shop

COLUMNS = {
    **dict.fromkeys(("city", "brand", "state", "size"), "category"),
    **{"tags": "tags", "photo": "image"},
}
HEADER = f"i,title,from,until,{','.join(COLUMNS)}"
ROWS = [
    "push,Restored white pushchair,,,Lyon,Acme,used,S,,",
    "pair,Redwood chairs,,,Lyon,Acme,used,S,,",
    "red,Red chair,,,Lyon,Acme,used,S,oak|folding,red.png",
    "cushion,Chair cushion,,,Lyon,Acme,used,S,red,",
    "small,Blue chair,,,Paris,Acme,used,S,,small.gif",
    "large,Blue chair,,,Paris,Acme,used,L,,",
    "south,Blue chair,,,Nice,Acme,used,L,,",
    "drawing,Lamp,,,,,,,,drawing.png",
    "remote,Lamp,,,,,,,,https://pictures.invalid/a.png",
    "missing,Lamp,,,,,,,,missing.png",
    "pipe,Lamp,,,,,,,,pipe.png",
    "coming,Lamp,2200-01-02,,,,,,,",
    "expired,Lamp,,2021-03-04,,,,,,",
    "old,Lamp,1990-05-06,,,,,,,",
    "blocked,Lamp,,2021-03-04,,,,,,",
    *(f"vase-{number},Vase,,,,,,,," for number in range(70)),
]
TAKEN = [f"vase-{number}" for number in range(45)]
REJECTED = [f"vase-{number}" for number in range(45, 70)]


def create(root):
    source = CATALOGUE | {"created": "from", "expires": "until", "columns": COLUMNS}
    lists = {"block": ["blocked"], "max_age_days": 10_000}
    shop = Shop(root, LOG | {"type": "k"}, items=[source], lists=lists)
    shop.write("items/a.csv", HEADER, *ROWS)
    Image.new("RGB", (960, 640), "red").save(root / "items/red.png")
    Image.new("RGB", (30, 20), "blue").save(root / "items/small.gif")
    Image.new("RGB", (30, 20), "blue").save(root / "items/unnamed.png")
    shop.write("items/drawing.png", '<svg xmlns="http://www.w3.org/2000/svg"><script/></svg>')
    os.mkfifo(root / "items/pipe.png")
    events = [
        *((f"fan-{number}", "push", "like") for number in range(3)),
        *(("pair-fan", item, "like") for item in ("small", "large", "stray")),
        ("one", "small", "like"),
        *(("busy", item, "like") for item in TAKEN),
        *(("busy", item, "return") for item in REJECTED),
    ]
    rows = [(user, item, second, kind) for second, (user, item, kind) in enumerate(events)]
    shop.log("a", *rows, header="u,i,t,k")
    beats.retrain(shop, "item-knn", "popular")
    return shop.workspace
