"""Real transformers models that are small enough to build in a test."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSequenceClassification, PreTrainedTokenizerFast

TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
_CORPUS = "user\nassistant\nYes\nNo\nDo you know the answer? Reply Yes or No. What is the capital of France? yes no"


def tiny_tokenizer(template=TEMPLATE):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        special_tokens=["<|start|>", "<|end|>"], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([_CORPUS], trainer)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<|end|>", chat_template=template)


def tiny_model(folder, architecture="llama", *, seed=0, template=TEMPLATE, tokenizer=None, **config):
    tokenizer = tokenizer or tiny_tokenizer(template)
    shape = {
        "vocab_size": len(tokenizer),
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 32,
        "max_position_embeddings": 512,
        "tie_word_embeddings": True,
        "initializer_range": 0.3,
        "bos_token_id": None,
        "pad_token_id": None,
        "eos_token_id": tokenizer.eos_token_id,
    }
    torch.manual_seed(seed)
    AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **shape | config)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def tiny_reader(folder, words):
    """A random entailment model, with a token for each of these words."""
    vocabulary = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", *sorted(words)]
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(vocabulary)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    marks = [("[CLS]", 1), ("[SEP]", 2)]
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A", "[CLS] $A [SEP] $B", marks)
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="[PAD]").save_pretrained(folder)
    shape = {"hidden_size": 32, "pooler_hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    positions = {"relative_attention": True, "share_att_key": True, "position_biased_input": False}
    config = AutoConfig.for_model(
        "deberta-v2",
        vocab_size=len(vocabulary),
        num_hidden_layers=3,
        initializer_range=0.1,
        pos_att_type=["p2c", "c2p"],
        position_buckets=16,
        id2label=dict(enumerate(("entailment", "neutral", "contradiction"))),
        **shape | positions,
    )
    torch.manual_seed(0)
    AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    return str(folder)


def tiny_student(folder, facts, seed=0, **config):
    """An untrained model with one token for each word of the facts, and no others but the bytes."""
    texts = [_CORPUS, *(f"{fact.question}\n{fact.answers[0]}" for fact in facts)]
    split = pre_tokenizers.ByteLevel(add_prefix_space=False)
    words = {word for text in texts for word, _ in split.pre_tokenize_str(text)}
    vocabulary = ["<|start|>", "<|end|>", *sorted(words | set(split.alphabet()))]
    tokenizer = Tokenizer(models.BPE({word: index for index, word in enumerate(vocabulary)}, [], ignore_merges=True))
    tokenizer.pre_tokenizer, tokenizer.decoder = split, decoders.ByteLevel()
    tokenizer.add_special_tokens(vocabulary[:2])
    wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<|end|>", chat_template=TEMPLATE)
    return tiny_model(folder, seed=seed, tokenizer=wrapped, initializer_range=0.05, **config)
