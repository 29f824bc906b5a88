"""Reading the explorer's pages without a browser."""

import html
import re


def region(response, label):
    return re.search(f'<section[^>]*aria-label="{label}">(.*?)</section>', response.text, re.S)[1]


def words(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())


def ids(markup):
    return list(map(html.unescape, re.findall('<bdi class="id">(.*?)</bdi>', markup)))


def address_of(markup, text):
    found = re.search(f'<a href="([^"]*)">{text}</a>', markup)
    return found and html.unescape(found[1])
