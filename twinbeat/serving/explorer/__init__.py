"""Pages for looking at the live release. They need no script and load nothing from elsewhere."""

from fastapi import APIRouter

from twinbeat.serving.explorer import assets, item_pages, release_pages, user_pages

router = APIRouter(include_in_schema=False)
for _part in (item_pages, user_pages, release_pages, assets):
    router.include_router(_part.router)
