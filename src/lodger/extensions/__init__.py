"""The built-in capabilities. Each uses the same interface as an extension of yours."""

from typing import TYPE_CHECKING

from lodger._lazy import lazy_exports

if TYPE_CHECKING:
    from lodger.extensions.board.extension import Board
    from lodger.extensions.board.task import Comment, Task
    from lodger.extensions.browser import Browser
    from lodger.extensions.budget import Budget
    from lodger.extensions.cache_watch import CacheWatch
    from lodger.extensions.checkpoints import Checkpoints, Restored
    from lodger.extensions.coding import Coding
    from lodger.extensions.compaction import Compaction
    from lodger.extensions.cycles import CycleGuard
    from lodger.extensions.fallback import Fallback
    from lodger.extensions.goals import Goals
    from lodger.extensions.homeassistant.extension import HomeAssistant
    from lodger.extensions.learning.extension import Learning
    from lodger.extensions.learning.sharing import SharedFolder
    from lodger.extensions.limits import StepLimit
    from lodger.extensions.mcp.extension import Mcp
    from lodger.extensions.mcp.server import McpServer
    from lodger.extensions.memory import Memory
    from lodger.extensions.memory_services.honcho import Honcho
    from lodger.extensions.memory_services.mem0 import Mem0
    from lodger.extensions.memory_services.supermemory import Supermemory
    from lodger.extensions.nudges import Nudges
    from lodger.extensions.permissions import Permissions
    from lodger.extensions.pictures import Pictures
    from lodger.extensions.planning import Planning
    from lodger.extensions.questions import Questions
    from lodger.extensions.recall import Recall
    from lodger.extensions.remote_agent import RemoteAgent
    from lodger.extensions.retry import Retry
    from lodger.extensions.scripts import Scripts
    from lodger.extensions.shell_hooks.extension import ShellHooks
    from lodger.extensions.skills import Skills
    from lodger.extensions.subagents import Subagent, Subagents
    from lodger.extensions.telemetry import Telemetry
    from lodger.extensions.todos import Todos
    from lodger.extensions.voice import Voice
    from lodger.extensions.web import Web
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            ".board.extension": "Board",
            ".board.task": "Comment Task",
            ".browser": "Browser",
            ".budget": "Budget",
            ".cache_watch": "CacheWatch",
            ".checkpoints": "Checkpoints Restored",
            ".coding": "Coding",
            ".compaction": "Compaction",
            ".cycles": "CycleGuard",
            ".fallback": "Fallback",
            ".goals": "Goals",
            ".homeassistant.extension": "HomeAssistant",
            ".learning.extension": "Learning",
            ".learning.sharing": "SharedFolder",
            ".limits": "StepLimit",
            ".mcp.extension": "Mcp",
            ".mcp.server": "McpServer",
            ".memory": "Memory",
            ".memory_services.honcho": "Honcho",
            ".memory_services.mem0": "Mem0",
            ".memory_services.supermemory": "Supermemory",
            ".nudges": "Nudges",
            ".permissions": "Permissions",
            ".pictures": "Pictures",
            ".planning": "Planning",
            ".questions": "Questions",
            ".recall": "Recall",
            ".remote_agent": "RemoteAgent",
            ".retry": "Retry",
            ".scripts": "Scripts",
            ".shell_hooks.extension": "ShellHooks",
            ".skills": "Skills",
            ".subagents": "Subagent Subagents",
            ".telemetry": "Telemetry",
            ".todos": "Todos",
            ".voice": "Voice",
            ".web": "Web",
        },
    )

__all__ = [
    "Board",
    "Browser",
    "Budget",
    "CacheWatch",
    "Checkpoints",
    "Coding",
    "Comment",
    "Compaction",
    "CycleGuard",
    "Fallback",
    "Goals",
    "HomeAssistant",
    "Honcho",
    "Learning",
    "Mcp",
    "McpServer",
    "Mem0",
    "Memory",
    "Nudges",
    "Permissions",
    "Pictures",
    "Planning",
    "Questions",
    "Recall",
    "RemoteAgent",
    "Restored",
    "Retry",
    "Scripts",
    "SharedFolder",
    "ShellHooks",
    "Skills",
    "StepLimit",
    "Subagent",
    "Subagents",
    "Supermemory",
    "Task",
    "Telemetry",
    "Todos",
    "Voice",
    "Web",
]
