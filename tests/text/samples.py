"""Generated texts."""

import numpy as np

TOPICS = [
    ["invoice", "payment", "refund", "charge", "receipt", "discount", "tax", "price"],
    ["parcel", "courier", "depot", "address", "customs", "pallet", "van", "route"],
    ["password", "login", "token", "session", "profile", "lockout", "captcha", "pin"],
]
LABELS = np.arange(240) % 3


def draw_texts(n_words=5, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(TOPICS[i], n_words, replace=False)) for i in LABELS]
