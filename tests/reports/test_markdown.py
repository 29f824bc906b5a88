import html

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from twinbeat.reports.blocks import Table
from twinbeat.reports.markdown import to_markdown

PIECES = ["<b>", "[a](http://b)", "![", "|", "\n", "`", "*", "_", "a", "\\", "&amp;", "~~", " "]


@given(st.lists(st.sampled_from(PIECES), min_size=1).map("".join))
def test_text_in_a_table_stays_text(text):
    page = MarkdownIt("js-default", {"html": True}).render(to_markdown([Table(["x"], [[text]])]))
    assert f"<td>{html.escape(' '.join(text.split()), quote=False)}</td>" in page
