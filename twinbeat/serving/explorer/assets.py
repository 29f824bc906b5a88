"""The files that pages load: the style, the icon and the catalogue's pictures."""

from asyncio import get_running_loop
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files

from fastapi import APIRouter, Request, Response

from twinbeat.serving.explorer.cards import CardMaker
from twinbeat.serving.explorer.rendering import STYLE, PageRoute, problem_page
from twinbeat.serving.explorer.thumbnails import thumbnail

router = APIRouter(route_class=PageRoute)
# One at a time, because a page asks for dozens and a decoded photograph is large.
_decoder = ThreadPoolExecutor(1, "picture")


@router.get("/explore/style.css")
def stylesheet() -> Response:
    return Response(STYLE, media_type="text/css")


@router.get("/explore/icon.svg")
def icon() -> Response:
    picture = files(__package__).joinpath("icon.svg").read_bytes()
    return Response(picture, media_type="image/svg+xml")


@router.get("/explore/picture")
async def picture(request: Request, item: str, column: str) -> Response:
    """A request names no path, so only the files that the catalogue names can be read."""

    def answer() -> Response:
        file = CardMaker.of(request).picture_file(item, column)
        if not (content := file and thumbnail(file)):
            message = "The catalogue names no readable image file there."
            return problem_page(request, 404, "No such picture", message)
        headers = {"Cache-Control": "private, max-age=300"}
        return Response(content, headers=headers, media_type="image/jpeg")

    return await get_running_loop().run_in_executor(_decoder, answer)
