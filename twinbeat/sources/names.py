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
    *_words("sku asin isbn iid pid aid"),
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
VALUE = [*RATING, "value", "eventvalue", "score", "weight", *COUNT]
TYPE = _words(
    "eventtype event action interactiontype interaction eventname behaviortype behavior",
    "behaviourtype behaviour actiontype eventaction actionname activitytype activity",
    "feedbacktype eventkind type",
)
VAGUE_TYPE = _words("feedback reaction verb kind btag")
"""Event types only if a few words repeat in them."""
NOT_EVENT_TIME = (
    r"birth|born|dob$|signup|signedup|regist|join|since|expir|releas|publi|launch|founded|due"
)
"""A pattern for the dates of a user or an item."""
OTHER_OWNERS = _words("app browser campaign device geo library location os page traits")
"""Objects whose `type` or `date` is their own, and not the event's."""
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
    "publishedat publishedon publisheddate publishdate publishat publishtime publishedtime",
    "datepublished pubdate availablefrom availableat validfrom",
    "created createdat createdon createddate createdtime datecreated creationdate creationtime",
    "creationtimestamp posted postedat postedon posteddate postdate dateposted published",
    "listed listedat listedon listingdate dateadded addedat addedon",
)
RELEASED = _words("publicationdate releasedate releasedat releasedon launchdate")
"""Often the date of a work, partly known, and not of its listing."""
EXPIRES = _words(
    "expires expiresat expireson expiry expirydate expiration expirationdate validuntil"
)
LATITUDE = ["latitude", "lat"]
LONGITUDE = ["longitude", "lon", "lng", "long"]
TAGS = _words("tags genres keywords categories labels topics")
CATEGORY = _words(
    "category genre brand colour color type condition country region city location zip",
    "zipcode postcode vendor",
)
CODES = _words("isbn issn sku ean upc gtin asin barcode mpn")
CATALOGUE_ID = ["id", *ITEM, "handle"]
ITEM_COLUMNS = frozenset(
    [*CATALOGUE_ID, *TITLE, *CREATED, *EXPIRES, *LATITUDE, *LONGITUDE, *TAGS, *CATEGORY, "price"]
)
