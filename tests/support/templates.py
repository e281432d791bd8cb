"""Small chat templates of our own. Each treats thinking as one family of models does."""

from tests.support.tiny import TEMPLATE

_TURNS, _ANSWER = TEMPLATE.split("{% if add_generation_prompt %}")[0], "<|start|>assistant\n"
_OFF = "{% set off = enable_thinking is false %}"
_EMPTY = "{{ '<think>\\n\\n</think>\\n\\n' }}"
_OPEN = "{{ '<think>\\n' }}"


def _ending(text, turns=_TURNS):
    return turns + "{% if add_generation_prompt %}" + _ANSWER + text + "{% endif %}"


# Qwen3: the model opens its own thought, unless the template has written an empty one.
SWITCHED = _OFF + _ending("{% if off %}" + _EMPTY + "{% endif %}")
# Qwen3.5, GLM and Nemotron: the template opens a thought, unless that is turned off.
OPENS_UNLESS_OFF = _OFF + _ending("{% if off %}" + _EMPTY + "{% else %}" + _OPEN + "{% endif %}")
# Qwen3-Thinking: it always opens one.
ALWAYS_OPENS = _ending(_OPEN)
# R1's distils: it always opens one, and drops any thought from a message.
DROPS_THOUGHTS = _ending(_OPEN, _TURNS.replace("m.content", "m.content.split('</think>')[-1]"))
# SmolLM3: its header has the date and the mode, and the system message outranks the switch.
MODE_IN_HEADER = (
    "{% set off = enable_thinking is false and '/think' not in messages[0].content %}"
    "<|start|>{{ strftime_now('%d %B') }}, {{ 'brief' if off else 'thorough' }}<|end|>\n"
) + _ending("{% if off %}" + _EMPTY + "{% endif %}")
