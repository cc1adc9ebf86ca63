"""The review of unmatched walks."""

from litestar import Response
from litestar.params import FromPath
from litestar.response import Redirect

from footfall.daemon.gallery.accounts import Role
from footfall.ui.web.api import review
from footfall.ui.web.api.events import Offset
from footfall.ui.web.api.schemas import PersonRequest
from footfall.ui.web.rendering import redirect_back, render_page
from footfall.ui.web.routing import PAGES, Context, Form, HttpRequest

_PAGE_SIZE = 12

PAGES.add_route("GET", "/review/{walk_id:int}/image", Role.OPERATOR)(review.get_walk_image)


@PAGES.add_route("GET", "/review", Role.VIEWER)
def show_walks(request: HttpRequest, context: Context, offset: Offset = 0) -> Response[str]:
    page = review.list_unmatched_walks(context, offset, _PAGE_SIZE)
    return render_page(request, "review.html", page=page, offset=offset, page_size=_PAGE_SIZE)


@PAGES.add_route("POST", "/review/{walk_id:int}/assign", Role.OPERATOR)
def assign_walk(request: HttpRequest, context: Context, walk_id: FromPath[int], form: Form) -> Redirect:
    assignment = review.assign_walk(context, walk_id, PersonRequest(form.get_text("person")))
    return redirect_back(request, f"The walk was added. {assignment.detail} You can remove it on their page.")


@PAGES.add_route("POST", "/review/{walk_id:int}/discard", Role.OPERATOR)
def discard_walk(request: HttpRequest, context: Context, walk_id: FromPath[int]) -> Redirect:
    review.discard_walk(context, walk_id)
    return redirect_back(request, "The walk is erased.")
