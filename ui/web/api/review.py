"""The unmatched walks."""

import msgspec
from litestar import Response
from litestar.params import FromPath, JSONBody

from footfall.daemon.gallery.accounts import Role
from footfall.daemon.gallery.descriptions import format_time
from footfall.daemon.gallery.people import Gallery
from footfall.daemon.gallery.review import ReviewStore, assign_steps
from footfall.processing.recognition.models import RecognitionModels
from footfall.ui.web.api import schemas
from footfall.ui.web.api.events import PAGE_SIZE, Limit, Offset
from footfall.ui.web.routing import API, Context
lazy from footfall.ui.web.walk_image import draw_steps


@API.add_route("GET", "/walks", Role.VIEWER)
def list_unmatched_walks(context: Context, offset: Offset = 0, limit: Limit = PAGE_SIZE) -> schemas.WalkPage:
    """A page of the walks that await review, newest first."""
    walks = context.open_repository(ReviewStore).list_walks()
    descriptions = [
        {
            "id": walk.id,
            "time": format_time(walk.unix_s),
            "station": walk.station,
            "steps": walk.step_count,
            "expires": format_time(walk.expires_s),
        }
        for walk in walks[offset : offset + limit]
    ]
    return msgspec.convert({"walks": descriptions, "total": len(walks)}, schemas.WalkPage)


@API.add_route("GET", "/walks/{walk_id:int}/image", Role.OPERATOR, media_type="image/png")
def get_walk_image(context: Context, walk_id: FromPath[int]) -> Response[bytes]:
    """The peak pressures of the walk's steps, as a PNG image."""
    _, steps = context.open_repository(ReviewStore).load_walk(walk_id)
    return Response(draw_steps(steps), media_type="image/png")


@API.add_route("POST", "/walks/{walk_id:int}/assignment", Role.OPERATOR)
def assign_walk(
    context: Context, walk_id: FromPath[int], data: JSONBody[schemas.PersonRequest]
) -> schemas.Assignment:
    """Add the walk to an enrolled person, unless it is unlike theirs. Removing the batch undoes it."""
    walk, steps = context.open_repository(ReviewStore).load_walk(walk_id)
    config = context.config
    gallery = Gallery(
        config.gallery, RecognitionModels(config.recognition.models), actor=context.account.actor
    )
    report = assign_steps(gallery, data.person, steps, walk.station)
    return schemas.Assignment(report.person.name, report.batch_id, str(report))


@API.add_route("DELETE", "/walks/{walk_id:int}", Role.OPERATOR)
def discard_walk(context: Context, walk_id: FromPath[int]) -> None:
    context.open_repository(ReviewStore).discard_walk(walk_id)
