"""What a chat template does with thoughts and system turns, judged by its prompts and never by a model's name."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from knowsvc.chat.draft import END_THINK, THINK
from knowsvc.chat.prompts import NO_THINKING
from knowsvc.chat.request import ChatRequest, text_of
from knowsvc.protocol import Json

_OPTIONS = "chat_template_kwargs"
_GREETING: list[Json] = [{"role": "user", "content": "Hello"}]
_EMPTY_THOUGHT = f"{THINK}\n\n{END_THINK}\n\n"


@dataclass(frozen=True)
class ChatTemplate:
    """A model's chat template, as its engine applies it."""

    # `apply_chat_template`, giving text. It is None where the template is not at hand.
    apply: Callable[..., str] | None = None
    # The variables that the engine gives it where a request does not.
    defaults: Json = field(default_factory=dict)
    # Mistral's own tokenizers, and some servers, refuse any request that has `chat_template_kwargs`.
    takes_options: bool = True
    # The engine turns thinking off for an answer under a grammar.
    grammar_stops_thinking: bool = False

    def variables(self, request: Json) -> Json:
        """The variables that render the request's prompt. As on vLLM, a `reasoning_effort` turns thinking on."""
        effort, chat = request.get("reasoning_effort"), ChatRequest(request)
        asked = {"reasoning_effort": effort, "enable_thinking": effort != "none"} if effort else {}
        is_forced = not chat.is_free_text or request.get("tool_choice", "auto") not in ("auto", "none")
        forced = NO_THINKING if is_forced and self.grammar_stops_thinking else {}
        return self.defaults | asked | forced | dict(request.get(_OPTIONS) or {})

    def opens_thought(self, request: Json) -> bool:
        """Whether the request's prompt ends inside a thought, so that there is no answer until the model closes it."""
        if not self.reasons:
            return False
        continues = bool(request.get("continue_final_message"))
        prompt = self.render(_outline(request["messages"]), self.variables(request), continues=continues)
        return prompt.rstrip().endswith(THINK)

    def without_thought(self, own: Json, callers: Json) -> Json:
        """One of knowsvc's `own` requests, made to be answered at once, with the header of the caller's prompt.

        The header decides whether the two share a cached prefix, and some templates print the thinking mode there.
        """
        variables = self.variables(callers)
        if self.apply is None:
            return _with_variables(own, variables | NO_THINKING)
        if not self.reasons:
            return _with_variables(own, variables)
        outline = _outline(own["messages"])
        as_asked = self.render(outline, variables)
        if _is_closed(as_asked):
            return _with_variables(own, variables)
        last = outline[-1]["content"].strip()
        header = as_asked[: as_asked.rfind(last) + len(last)]
        switched = self.render(outline, variables | NO_THINKING)
        switches = switched != as_asked and not switched.rstrip().endswith(THINK)
        if not (switches and switched.startswith(header)) and (closing := self._closing(outline, variables, header)):
            continued = {"continue_final_message": True, "add_generation_prompt": False}
            return _with_variables(own | continued | {"messages": [*own["messages"], closing]}, variables)
        return _with_variables(own, variables | NO_THINKING if switches else variables)

    def accepted(self, request: Json) -> Json:
        """The request without the variables that knowsvc adds, where they would get it refused."""
        if self.takes_options or _OPTIONS not in request:
            return request
        rest = {name: value for name, value in request[_OPTIONS].items() if name not in NO_THINKING | self.defaults}
        return {name: value for name, value in request.items() if name != _OPTIONS} | ({_OPTIONS: rest} if rest else {})

    def render(self, messages: list[Json], variables: Json, *, continues: bool = False) -> str:
        """The prompt, or nothing where the template refuses. The engine then says why."""
        try:
            ending = {"continue_final_message": continues, "add_generation_prompt": not continues}
            return self.apply(messages, **ending, **variables) if self.apply else ""
        except Exception:  # A template may raise anything.
            return ""

    @cached_property
    def reasons(self) -> bool:
        """Whether it has a switch for thinking, or begins a thought."""
        return len(set(self._greetings)) > 1 or self._empty_thought is not None

    @cached_property
    def takes_later_system(self) -> bool:
        """Whether it shows each system turn where it stands. Many refuse a later one, drop it, or move it up."""
        roles = ("system", "user", "system", "assistant", "system", "user", "system")
        messages = [{"role": role, "content": f"Turn {number}."} for number, role in enumerate(roles)]
        prompt = self.render(messages, self.defaults)
        places = [prompt.find(message["content"]) for message in messages]
        return places[0] >= 0 and places == sorted(places)

    @cached_property
    def _greetings(self) -> list[str]:
        return [self.render(_GREETING, each) for each in (NO_THINKING, {}, dict.fromkeys(NO_THINKING, True))]

    @cached_property
    def _empty_thought(self) -> str | None:
        """An empty thought as the template writes it, since that is what the model was trained on."""
        for ending in (prompt.rpartition(_GREETING[0]["content"])[2] for prompt in self._greetings):
            if THINK in ending or END_THINK in ending:
                return ending[ending.index(THINK) :] if _is_closed(ending) and THINK in ending else _EMPTY_THOUGHT
        return None

    def _closing(self, outline: list[Json], variables: Json, header: str) -> Json | None:
        """A message to continue, after which one thought is closed. Some templates open it, and some strip it."""
        thought = self._empty_thought
        for text in (thought, thought.removeprefix(THINK)) if thought else ():
            message = {"role": "assistant", "content": text}
            prompt = self.render([*outline, message], variables, continues=True)
            if prompt.startswith(header) and _is_closed(prompt) and prompt[len(header) :].count(THINK) == 1:
                return message
        return None


def _with_variables(request: Json, variables: Json) -> Json:
    effort = {name: value for name, value in variables.items() if name == "reasoning_effort"}
    rest = {name: value for name, value in variables.items() if name not in effort}
    return request | effort | ({_OPTIONS: rest} if rest else {})


def _outline(messages: list[Json]) -> list[Json]:
    """The messages that can turn thinking on or off, as plain text: the system's, and the last from each side."""
    asked = next((each for each in reversed(messages) if each["role"] == "user"), _GREETING[0])
    outline = [{"role": "user", "content": text_of(asked)}]
    if messages and messages[0]["role"] in ("system", "developer"):
        outline.insert(0, {"role": "system", "content": text_of(messages[0])})
    if messages and messages[-1]["role"] == "assistant":
        outline.append({"role": "assistant", "content": text_of(messages[-1])})
    return outline


def _is_closed(prompt: str) -> bool:
    return prompt.rstrip().endswith(END_THINK)
