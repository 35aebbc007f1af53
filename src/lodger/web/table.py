"""Every route. Once released, each one stays as it is."""

from typing import Any

from lodger.web import a2a, operations
from lodger.web.api import approvals, events, jobs, messages, sessions
from lodger.web.bodies import MAX_PROMPT_BODY_BYTES
from lodger.web.callers import Caller
from lodger.web.openai import chat, models, responses
from lodger.web.openapi import description_of
from lodger.web.routes import Route


async def get_description(caller: Caller) -> dict[str, Any]:
    """This description."""
    return description_of([route for route in ROUTES if not route.path.startswith("/v1/")])


_PROMPTING: dict[str, Any] = {"max_bytes": MAX_PROMPT_BODY_BYTES, "headers": ("Idempotency-Key",)}

ROUTES: tuple[Route, ...] = (
    Route("GET", "/health", operations.get_health, access="open"),
    Route("GET", "/metrics", operations.get_metrics),
    Route("POST", "/hooks/{name}", operations.call_hook, status=202, access="signed"),
    Route("GET", "/api/openapi.json", get_description),
    Route("GET", "/api/search", sessions.search_sessions),
    Route("GET", "/api/sessions", sessions.list_sessions),
    Route("POST", "/api/sessions", sessions.add_session, status=201),
    Route("GET", "/api/sessions/{id}", sessions.get_session),
    Route("DELETE", "/api/sessions/{id}", sessions.delete_session),
    Route("POST", "/api/sessions/{id}/messages", messages.post_message, **_PROMPTING),
    Route("POST", "/api/sessions/{id}/cancel", messages.cancel_turn),
    Route("POST", "/api/sessions/{id}/resume", messages.resume_turn),
    Route("GET", "/api/sessions/{id}/events", events.list_events),
    Route("GET", "/api/sessions/{id}/stream", events.stream_events, headers=("Last-Event-ID",)),
    Route("GET", "/api/approvals", approvals.list_approvals),
    Route("POST", "/api/approvals/{id}/approve", approvals.approve),
    Route("POST", "/api/approvals/{id}/deny", approvals.deny),
    Route("POST", "/api/approvals/{id}/answer", approvals.answer),
    Route("GET", "/api/jobs", jobs.list_jobs),
    Route("POST", "/api/jobs", jobs.add_job, status=201),
    Route("GET", "/api/jobs/{id}", jobs.get_job),
    Route("DELETE", "/api/jobs/{id}", jobs.remove_job),
    Route("POST", "/api/jobs/{id}/pause", jobs.pause_job),
    Route("POST", "/api/jobs/{id}/resume", jobs.resume_job),
    Route("POST", "/api/jobs/{id}/run", jobs.run_job),
    Route("GET", "/.well-known/agent-card.json", a2a.get_agent_card),
    Route("POST", a2a.PATH, a2a.call_agent, max_bytes=MAX_PROMPT_BODY_BYTES, headers=("A2A-Version",)),
    Route("GET", "/v1/models", models.list_models),
    Route("GET", "/v1/models/{name}", models.get_model),
    Route("POST", "/v1/chat/completions", chat.complete_chat, **_PROMPTING),
    Route("POST", "/v1/responses", responses.create_response, **_PROMPTING),
)
