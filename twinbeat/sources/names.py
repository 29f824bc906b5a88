"""What columns are commonly called: folded as by `table.fold`, the surest name first."""

# ruff: noqa: SIM905


def _ids(nouns: str) -> list[str]:
    endings = ("id", "code", "no", "number", "key", "uuid", "idx", "")
    return [noun + ending for ending in endings for noun in nouns.split()]


USER = [
    *_ids(
        "user customer member visitor listener reader viewer buyer shopper client account reviewer person player subscriber student cust"
    ),
    *"uid distinctid userpseudoid username email".split(),
]
ITEM = [
    *_ids(
        "item product movie stock article listing ad track song artist book video show podcast game film anime recipe business course content post news"
    ),
    *"sku asin isbn iid pid".split(),
]
SESSION = [
    *_ids("session visit invoice basket cart"),
    *"usersession orderid orderno ordernumber transactionid sid".split(),
]
TIME = """timestamp time datetime eventtime eventtimestamp ts occurredat createdat eventdate invoicedate orderdate purchasedate
    date unixtime unixreviewtime timestampms epoch created when day""".split()
TIME_ENDINGS = ("timestamp", "time", "date", "edat")
RATING = "rating ratings stars bookrating userrating overall".split()
COUNT = "count counts plays playcount listencount listens quantity qty views clicks".split()
VALUE = [*RATING, "value", "score", "weight", *COUNT]
TYPE = "eventtype event action interactiontype interaction eventname behaviortype behavior behaviour type".split()
EVENT_ID = "eventid interactionid eventuuid".split()
EVENT_COLUMNS = frozenset([*USER, *ITEM, *SESSION, *TIME, *VALUE, *TYPE, *EVENT_ID])

TITLE = "title name productname itemname producttitle itemtitle movietitle booktitle headline label description".split()
CREATED = "created createdat createdon creationdate posted postedat published publishedat listed listedat dateadded addedat".split()
EXPIRES = (
    "expires expiresat expireson expiry expirydate expiration expirationdate validuntil".split()
)
LATITUDE = ["latitude", "lat"]
LONGITUDE = ["longitude", "lon", "lng", "long"]
TAGS = "tags genres keywords categories labels topics".split()
CATEGORY = "category genre brand colour color type condition country region city location zip zipcode postcode".split()
ITEM_COLUMNS = frozenset(
    [*ITEM, "id", *TITLE, *CREATED, *EXPIRES, *LATITUDE, *LONGITUDE, *TAGS, *CATEGORY, "price"]
)
