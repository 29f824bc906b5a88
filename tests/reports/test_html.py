from xml.etree import ElementTree

from twinbeat.reports.blocks import Heading, Paragraph, Picture, Table
from twinbeat.reports.html import to_html


def test_text_stays_text_everywhere():
    text = '"><b>Fish & chips</b>'
    page = to_html(text, [Heading(text), Paragraph(text), Table([text], [[text]])])
    body = ElementTree.fromstring("<html>" + page.partition("</style>")[2])
    assert [each.text for each in body.iter() if (each.text or "").strip()] == [text] * 5
    assert "<b>" not in to_html(text, [Picture(text, b"")])
