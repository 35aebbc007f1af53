"""Every route. Once released, each one stays as it is."""

from typing import Any

from lodger.web import a2a, operations, pages
from lodger.web.api import approvals, board, commands, events, history, jobs, learning, login, messages, sessions, usage
from lodger.web.bodies import MAX_PROMPT_BODY_BYTES
from lodger.web.callers import Caller
from lodger.web.openai import chat, models, responses
from lodger.web.openapi import description_of
from lodger.web.routes import Route


async def get_description(caller: Caller) -> dict[str, Any]:
    """This description."""
    return description_of(
        [route for route in ROUTES if not route.path.startswith(("/v1/", "/static/")) and route.path != "/"]
    )


_PROMPTING: dict[str, Any] = {"max_bytes": MAX_PROMPT_BODY_BYTES, "headers": ("Idempotency-Key",)}

ROUTES: tuple[Route, ...] = (
    Route("GET", "/", pages.get_index, access="open"),
    Route("GET", "/static/{path:path}", pages.get_file, access="open"),
    Route("GET", "/health", operations.get_health, access="open"),
    Route("GET", "/metrics", operations.get_metrics),
    Route("POST", "/hooks/{name}", operations.call_hook, status=202, access="signed"),
    Route("GET", "/hooks/{name}", operations.try_hook, access="signed"),
    Route("GET", "/api/openapi.json", get_description),
    Route("POST", "/api/login", login.log_in, access="open"),
    Route("DELETE", "/api/login", login.log_out),
    Route("GET", "/api/me", login.get_me),
    Route("GET", "/api/usage", usage.get_usage),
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
    Route("GET", "/api/sessions/{id}/branch", history.get_branch),
    Route("GET", "/api/sessions/{id}/tree", history.get_tree),
    Route("GET", "/api/sessions/{id}/children", sessions.list_children),
    Route("GET", "/api/sessions/{id}/commands", commands.list_commands),
    Route("POST", "/api/sessions/{id}/commands", commands.run_command),
    Route("GET", "/api/approvals", approvals.list_approvals),
    Route("POST", "/api/approvals/{id}/approve", approvals.approve),
    Route("POST", "/api/approvals/{id}/deny", approvals.deny),
    Route("POST", "/api/approvals/{id}/answer", approvals.answer),
    Route("GET", "/api/jobs", jobs.list_jobs),
    Route("POST", "/api/jobs", jobs.add_job, status=201, headers=("Idempotency-Key",)),
    Route("GET", "/api/jobs/{id}", jobs.get_job),
    Route("DELETE", "/api/jobs/{id}", jobs.remove_job),
    Route("POST", "/api/jobs/{id}/pause", jobs.pause_job),
    Route("POST", "/api/jobs/{id}/resume", jobs.resume_job),
    Route("POST", "/api/jobs/{id}/run", jobs.run_job),
    Route("GET", "/api/memory", learning.list_memory),
    Route("GET", "/api/skills", learning.list_skills),
    Route("GET", "/api/skills/{name}", learning.get_skill),
    Route("GET", "/api/changes/{of}", learning.list_changes),
    Route("POST", "/api/changes/{of}/{id}/accept", learning.accept_change),
    Route("POST", "/api/changes/{of}/{id}/revert", learning.revert_change),
    Route("GET", "/api/tasks", board.list_tasks),
    Route("POST", "/api/tasks", board.add_task, status=201, headers=("Idempotency-Key",)),
    Route("GET", "/api/tasks/{id}", board.get_task),
    Route("POST", "/api/tasks/{id}", board.change_task),
    Route("DELETE", "/api/tasks/{id}", board.remove_task),
    Route("POST", "/api/tasks/{id}/comments", board.comment_on_task),
    Route("GET", "/.well-known/agent-card.json", a2a.get_agent_card),
    Route("POST", a2a.PATH, a2a.call_agent, max_bytes=MAX_PROMPT_BODY_BYTES, headers=("A2A-Version",)),
    Route("GET", "/v1/models", models.list_models),
    Route("GET", "/v1/models/{name}", models.get_model),
    Route("POST", "/v1/chat/completions", chat.complete_chat, **_PROMPTING),
    Route("POST", "/v1/responses", responses.create_response, **_PROMPTING),
)
