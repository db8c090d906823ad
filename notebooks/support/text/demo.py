"""Made-up messages from templates, for demonstrations and tests. They show nothing about real text."""

import numpy as np
import pandas as pd

from caal_core.parts import Array

TOPICS = {
    "delivery": (
        "parcel package order shipment box",
        "is late,never arrived,went astray,is stuck in transit",
    ),
    "billing": ("invoice bill payment charge receipt", "is too high,was taken twice,looks wrong,is overdue"),
    "login": (
        "password account username passcode profile",
        "is locked,has expired,is refused,needs resetting",
    ),
    "fire": ("battery charger heater cable plug", "caught fire,is smoking,melted,gave off sparks"),
}
OPENINGS = ("Hello,", "Good morning,", "Sorry to write again, but", "Please help:", "I think", "Since Monday")
ENDINGS = (
    "What can I do?",
    "Please reply soon.",
    "Thank you.",
    "This looks wrong.",
    "I need it for my order.",
)


def messages(n: int = 300, seed: int = 0) -> tuple[pd.DataFrame, Array]:
    """Messages to a shop, and their topics. One in twelve is about a fire."""
    rng = np.random.default_rng(seed)
    topics = rng.choice(list(TOPICS), n, p=np.array([5, 3, 3, 1]) / 12)
    texts = []
    for number, topic in enumerate(topics):
        things, troubles = TOPICS[topic]
        choices = (OPENINGS, ["my", "the", "our new"], things.split(), troubles.split(","))
        texts.append(f"{' '.join(map(rng.choice, choices))}. {rng.choice(ENDINGS)} Case {number + n * seed}")
    return pd.DataFrame({"text": texts}), topics
