"""Tells the operator's address of each build's end.

`scheduling/jobs.py` queues the message in the transaction that ends the build.
"""

import hashlib
import hmac
import logging
import time

import httpx2
from sqlalchemy import delete, select

from allwheel._api.builds import BuildEnded
from allwheel_service.db.models import BuildRow, DeliveryRow
from allwheel_service.farm import Farm
from allwheel_service.scheduling import event_log
from allwheel_service.upstream.deadlines import client_with_deadline
from allwheel_service.views import open_views

_SECONDS_BEFORE_RETRIES = (10, 60, 300, 1800, 7200)
_TIMEOUT_SECONDS = 10
_log = logging.getLogger("allwheel.webhook")


def deliver_due(farm: Farm, base_url: str, now: float) -> None:
    """Sends the messages that are due, unless another service is at it."""
    with farm.database.locks.holding("webhook", wait=False) as is_held:
        if is_held:
            _deliver(farm, base_url, now)


def _deliver(farm: Farm, base_url: str, now: float) -> None:
    with farm.database.reading() as session:
        due = session.scalars(
            select(DeliveryRow.build_id).where(DeliveryRow.due_at <= now).limit(100)
        ).all()
    if not due:
        return
    url, secret = farm.settings.webhook_url, farm.settings.webhook_secret
    if not (url and secret):
        with farm.database.writing() as session:
            session.execute(delete(DeliveryRow))
        return
    with client_with_deadline(silence=_TIMEOUT_SECONDS, deadline=_TIMEOUT_SECONDS) as http:
        for build_id in sorted(due):
            with open_views(farm, base_url) as views:
                body = BuildEnded(build=views.build(str(build_id))).model_dump_json().encode()
            problem = _send(http, url.get_secret_value(), secret.get_secret_value(), body)
            _record(farm, build_id, problem, max(now, time.time()))


def _send(http: httpx2.Client, url: str, secret: str, body: bytes) -> str:
    """Posts a signed message.

    Returns what went wrong, if anything, without the URL: many hold a token.
    """
    timestamp = str(int(time.time()))
    signature = hmac.new(
        secret.encode(), f"{timestamp}.".encode() + body, hashlib.sha256
    ).hexdigest()
    headers = {
        "Content-Type": "application/json",
        "Allwheel-Timestamp": timestamp,
        "Allwheel-Signature": f"sha256={signature}",
    }
    try:
        with http.stream("POST", url, content=body, headers=headers) as response:
            return "" if response.is_success else f"answered {response.status_code}"
    except (httpx2.RequestError, httpx2.InvalidURL) as error:
        return f"did not answer ({type(error).__name__})"


def _record(farm: Farm, build_id: int, problem: str, now: float) -> None:
    """Removes a message that was delivered or given up, or else plans its next attempt."""
    with farm.database.writing() as session:
        if not (delivery := session.get(DeliveryRow, build_id)):
            return
        if problem and delivery.attempts < len(_SECONDS_BEFORE_RETRIES):
            _log.warning("For build %s, the webhook %s. It will be tried again.", build_id, problem)
            delivery.due_at = now + _SECONDS_BEFORE_RETRIES[delivery.attempts]
            delivery.attempts += 1
            return
        if problem:
            text = (
                f"The webhook {problem} at attempt {delivery.attempts + 1}, the last. Check"
                " ALLWHEEL_WEBHOOK_URL."
            )
            _log.error("Build %s was not reported. %s", build_id, text)
            event_log.note(session, session.get_one(BuildRow, build_id).jobs[0], text)
        session.delete(delivery)
