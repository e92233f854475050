import logging
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from airwatch.cli.text import Connect
from airwatch.core.errors import AirwatchError, InputError
from airwatch.core.messages import DEFAULT_ENDPOINT
from airwatch.core.settings.web import DEFAULT_WEB_BIND, WebSettings

log = logging.getLogger(__name__)

_SIDE_PAGE = "127.0.0.1:8566"  # not the default, which a flying daemon may need


def web(
    *,
    connect: Connect = DEFAULT_ENDPOINT,
    bind: str = DEFAULT_WEB_BIND,
    token_file: Path | None = None,
    host: Annotated[tuple[str, ...], Parameter(negative="", show_default=False)] = (),
) -> None:
    """Watch a running daemon in a browser.

    Parameters
    ----------
    bind
        The IP address and port of the page. Any but a loopback address needs --token-file.
    token_file
        Browsers must give the token in this file. If there is no such file, it is made.
    host
        A further name by which browsers reach the page. It needs --token-file.
    """
    from airwatch.outputs.web.process import Orders, serve

    try:
        settings = WebSettings(bind=bind, token_file=token_file, hosts=host)
    except ValueError as error:
        problem = str(error).replace("`bind`", "--bind").replace("`token_file`", "--token-file")
        problem = problem.replace("`hosts`", "--host")
        raise InputError(f"{problem[0].upper()}{problem[1:]}.") from None
    hint = f" Its token is in {token_file}." if token_file else ""
    serve(Orders(settings, connect), lambda url: log.info("The page is at %s%s", url, hint))


def serve_page(endpoint: str, held: ExitStack) -> str:
    """For a demo or a replay. Gives the page's address."""
    from airwatch.outputs.web.process import serve_in_child

    with suppress(AirwatchError):  # another of them has the port
        return held.enter_context(serve_in_child(WebSettings(bind=_SIDE_PAGE), endpoint))
    return held.enter_context(serve_in_child(WebSettings(bind="127.0.0.1:0"), endpoint))
