"""A model behind a chat endpoint, asked as a local one is."""

from collections.abc import Sequence

from audit_helpers.tools.chat import ATTEMPTS, KEY_VARIABLE, ChatModel, Reply, chat_url

__all__ = ["ATTEMPTS", "KEY_VARIABLE", "EndpointModel", "chat_url"]


class EndpointModel(ChatModel):
    def replies(
        self, prompts: Sequence[str], max_new_tokens: int, temperature: float, seed: int
    ) -> list[Reply]:
        """`seed` is not sent: some servers refuse a field that they do not know."""
        return [self.ask(prompt, max_new_tokens, temperature) for prompt in prompts]

    def reply(self, prompts: Sequence[str], max_new_tokens: int, temperature: float, seed: int) -> list[str]:
        return [reply.text for reply in self.replies(prompts, max_new_tokens, temperature, seed)]
