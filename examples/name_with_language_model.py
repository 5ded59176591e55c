"""
Can a language model name the clusters?
=======================================

``name_generator`` passes each cluster's terms and typical texts to any function. This
one prompts a small model that runs on a CPU; a larger model writes better names. The
tickets are generated from model-written phrases.

The gallery does not run this example, because it needs ``pip install transformers
torch`` and downloads about 1 GB.
"""

import sys
from pathlib import Path

import pandas as pd
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from skcq import AutoClustering, describe_clusters

MODEL_NAME = "google/flan-t5-base"
tokenizer = AutoTokenizer.from_pretrained(MODEL_NAME)
language_model = AutoModelForSeq2SeqLM.from_pretrained(MODEL_NAME)


def generate_name(terms, profile, exemplars):
    prompt = (
        f"{'. '.join(exemplars)}. ({', '.join(terms)})\n\n"
        "Generate a short subject line for this email."
    )
    inputs = tokenizer(prompt, return_tensors="pt", truncation=True)
    output = language_model.generate(**inputs, max_new_tokens=10)
    return tokenizer.decode(output[0], skip_special_tokens=True)


# %%
# The generated names replace the default ones in the summary and in its plots. The
# terms stay in ``features``, so the names can be checked against them.
tickets = pd.read_csv(Path(sys.argv[0]).parent / "data" / "tickets.csv")["text"]
model = AutoClustering().fit(tickets)
summary = describe_clusters(tickets, model, name_generator=generate_name)
for name, terms in zip(summary.names, summary.features, strict=True):
    print(f"{name:45} {', '.join(terms)}")
