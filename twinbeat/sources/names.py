"""What columns are commonly called: folded as by `table.fold`, the surest name first."""


def _words(*lines: str) -> list[str]:
    return " ".join(lines).split()


ID_ENDINGS = ("id", "code", "no", "number", "key", "uuid", "idx")


def _ids(*nouns: str) -> list[str]:
    return [noun + ending for ending in (*ID_ENDINGS, "") for noun in _words(*nouns)]


USER = [
    *_ids(
        "user customer member visitor listener reader viewer buyer shopper client account",
        "reviewer person player subscriber student cust",
    ),
    *_words("uid distinctid userpseudoid username email"),
]
ITEM = [
    *_ids(
        "item product movie stock article listing ad track song artist book video show",
        "podcast game film anime recipe business course content post news",
    ),
    *_words("sku asin isbn iid pid"),
]
SESSION = [
    *_ids("session visit invoice basket cart"),
    *_words("usersession orderid orderno ordernumber transactionid sid"),
]
TIME = _words(
    "timestamp time datetime eventtime eventtimestamp ts occurredat createdat eventdate",
    "invoicedate orderdate purchasedate date unixtime unixreviewtime timestampms epoch",
    "created when day",
)
CLOCK = _words("time timestamp clock timeofday hour uhrzeit zeit heure hora ora tijd")
DATE_ENDINGS = ("date", "day", "datum", "fecha")
TIME_ENDINGS = ("timestamp", "time", "date", "datum", "edat")
RATING = _words("rating ratings stars bookrating userrating overall")
COUNT = _words("count counts plays playcount listencount listens quantity qty views clicks")
VALUE = [*RATING, "value", "score", "weight", *COUNT]
TYPE = _words(
    "eventtype event action interactiontype interaction eventname behaviortype behavior",
    "behaviour type",
)
EVENT_ID = _words("eventid interactionid eventuuid")
TOTAL = _words(
    "total totals grandtotal sum summe gesamt gesamtsumme gesamtergebnis totaal eindtotaal",
    "totale totalgénéral totalgeneral итого 合计 合計",
)
SUMMARY = [*TOTAL, *_words("mean average avg median")]
EVENT_COLUMNS = frozenset([*USER, *ITEM, *SESSION, *TIME, *VALUE, *TYPE, *EVENT_ID])

TITLE = _words(
    "title name productname itemname producttitle itemtitle movietitle booktitle headline",
    "label description",
)
CREATED = _words(
    "created createdat createdon creationdate posted postedat published publishedat",
    "listed listedat dateadded addedat",
)
EXPIRES = _words(
    "expires expiresat expireson expiry expirydate expiration expirationdate validuntil"
)
LATITUDE = ["latitude", "lat"]
LONGITUDE = ["longitude", "lon", "lng", "long"]
TAGS = _words("tags genres keywords categories labels topics")
CATEGORY = _words(
    "category genre brand colour color type condition country region city location zip",
    "zipcode postcode",
)
ITEM_COLUMNS = frozenset(
    [*ITEM, "id", *TITLE, *CREATED, *EXPIRES, *LATITUDE, *LONGITUDE, *TAGS, *CATEGORY, "price"]
)
