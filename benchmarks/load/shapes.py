"""Models of a named shape, whose weights vLLM draws at random. Nothing is downloaded.

Random weights give random tokens. So every token of the vocabulary spells a word of the passages or a sentence's end,
and an answer has sentences for a verdict to read.
"""

from itertools import cycle, islice
from pathlib import Path

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast, Qwen3Config

from benchmarks.load.cases import WORDS
from knowsvc.chat.prompts import META_PROMPTS
from tests.support.tiny import TEMPLATE

_FIELDS = (
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
)
SHAPES = {
    "qwen3-8b": (151_936, 4096, 12_288, 36, 32, 8),
    "qwen3-1.7b": (151_936, 2048, 6144, 28, 16, 8),
    "tiny": (8192, 256, 512, 4, 2, 1),
}
_WORDS_IN_A_SENTENCE = 16
_SPECIAL = ["<|start|>", "<|end|>"]
_OF_THE_PASSES = f"system\nuser\nassistant\nYes\nNo\n Yes No {META_PROMPTS['en']}"


def write_model(shape: str, folder: Path) -> str:
    sizes = dict(zip(_FIELDS, SHAPES[shape], strict=True))
    tokenizer = _tokenizer(sizes["vocab_size"])
    tokenizer.save_pretrained(folder)
    others = {"architectures": ["Qwen3ForCausalLM"], "dtype": "bfloat16", "max_position_embeddings": 40_960}
    Qwen3Config(**sizes, **others, head_dim=128, eos_token_id=tokenizer.eos_token_id).save_pretrained(folder)
    return str(folder)


def _tokenizer(size: int) -> PreTrainedTokenizerFast:
    split = pre_tokenizers.ByteLevel(add_prefix_space=False)
    spaced = [piece for piece, _ in split.pre_tokenize_str(" " + " ".join(WORDS))]
    asked = [piece for piece, _ in split.pre_tokenize_str(_OF_THE_PASSES)]
    vocabulary = [*_SPECIAL, *sorted({*split.alphabet(), *spaced, *asked})]
    # The rest are copies, which differ in a number that the decoder leaves out.
    common = [word for word in spaced if word[1:].islower()]
    endings = [".ĠThe"] * (len(common) // _WORDS_IN_A_SENTENCE)
    copies = islice(cycle(common + endings), size - len(vocabulary))
    vocabulary += [f"{word}#{number}" for number, word in enumerate(copies)]
    tokenizer = Tokenizer(models.BPE({word: index for index, word in enumerate(vocabulary)}, [], ignore_merges=True))
    tokenizer.pre_tokenizer = split
    tokenizer.decoder = decoders.Sequence([decoders.Replace(Regex(r"#\d+"), ""), decoders.ByteLevel()])
    tokenizer.add_special_tokens(_SPECIAL)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token=_SPECIAL[1], chat_template=TEMPLATE)
