"""Write the synthetic customers.csv and tickets.csv to this file's directory."""

from pathlib import Path

import numpy as np
import pandas as pd

# Rows; median age, monthly spend, orders and days as a customer; plan; channel.
SEGMENTS = [
    (420, 24, 18, 2, 200, "free", "app"),
    (330, 41, 140, 9, 1500, "family", "web"),
    (260, 67, 55, 3, 2400, "basic", "phone"),
    (140, 45, 900, 24, 700, "business", "web"),
]

# {theme: (context phrases, {subtopic: (complaints, requests)})}
THEMES = {
    "billing": (
        [
            "on my invoice",
            "on the last invoice",
            "on this invoice",
            "on my monthly invoice",
        ],
        {
            "double charge": (
                [
                    "I was charged twice",
                    "There is a duplicate charge",
                    "The same charge appears twice",
                    "I see a double charge",
                ],
                [
                    "remove the duplicate",
                    "cancel the second charge",
                    "I only agreed to one charge",
                ],
            ),
            "refund": (
                [
                    "My refund is missing",
                    "The promised refund is not shown",
                    "I am owed a refund",
                    "No money was refunded",
                ],
                ["send my money back", "pay the refund", "I want my money"],
            ),
            "tax": (
                [
                    "The tax rate is wrong",
                    "My VAT number is absent",
                    "Too much sales tax was added",
                    "VAT is not itemised",
                ],
                [
                    "correct the tax",
                    "my accountant needs the VAT",
                    "we are exempt from tax",
                ],
            ),
        },
    ),
    "delivery": (
        [
            "with my parcel",
            "with this parcel",
            "with the parcel delivery",
            "with the courier's parcel",
        ],
        {
            "late": (
                [
                    "There is a long delay",
                    "You are a week late",
                    "Tracking shows another delay",
                    "It is late again",
                ],
                [
                    "I am still waiting",
                    "tracking has not moved",
                    "waiting days is too long",
                ],
            ),
            "damaged": (
                [
                    "A crushed box came",
                    "Broken glass came",
                    "Damaged goods came",
                    "A torn and damaged box came",
                ],
                [
                    "the contents are broken",
                    "replace the damaged item",
                    "the box was soaked",
                ],
            ),
            "address": (
                [
                    "You went to the wrong address",
                    "The driver visited my neighbour",
                    "You used my old address",
                    "The driver missed our street",
                ],
                [
                    "I have moved house",
                    "update the address",
                    "our house is across the street",
                ],
            ),
        },
    ),
    "account": (
        [
            "for my account",
            "at account login",
            "in my online account",
            "on the account login page",
        ],
        {
            "password": (
                [
                    "I forgot the password",
                    "The password reset fails",
                    "My new password is rejected",
                    "The reset link has expired",
                ],
                ["email a reset link", "let me choose a password", "reset it"],
            ),
            "code": (
                [
                    "No verification code arrives",
                    "The SMS code is invalid",
                    "My phone gets no code",
                    "Verification by SMS fails",
                ],
                ["resend the code", "I changed my phone", "turn verification off"],
            ),
            "hacked": (
                [
                    "I got a suspicious alert",
                    "A stranger has access",
                    "I see suspicious activity",
                    "A security alert appeared",
                ],
                ["I think I was hacked", "lock the stranger out", "check the security"],
            ),
        },
    ),
    "app": (
        [
            "in the app",
            "in the Android app",
            "since the app update",
            "in the latest app version",
        ],
        {
            "crash": (
                [
                    "The screen freezes",
                    "I get constant crashes",
                    "Everything crashes at startup",
                    "A blank screen appears",
                ],
                [
                    "it crashes after a restart too",
                    "it freezes every time",
                    "the screen stays black",
                ],
            ),
            "battery": (
                [
                    "The battery drains fast",
                    "Power use is huge",
                    "My battery gets hot",
                    "Something drains the power",
                ],
                [
                    "the battery dies by noon",
                    "stop it running in the background",
                    "it drains overnight",
                ],
            ),
            "notifications": (
                [
                    "I get too many notifications",
                    "Notifications ring at night",
                    "Push messages never stop",
                    "Marketing notifications pop up",
                ],
                [
                    "let me mute them",
                    "mute the push messages",
                    "silence these notifications",
                ],
            ),
        },
    ),
}


def make_customers(rng):
    """Return a table with an id column, missing values, and amounts as strings."""

    def draw_levels(level, levels, n):
        return np.where(rng.random(n) < 0.93, level, rng.choice(levels, n))

    *_, plans, channels = zip(*SEGMENTS, strict=True)
    parts = [
        pd.DataFrame(
            {
                "age": rng.lognormal(np.log(age), 0.12, n).round(),
                "monthly spend": rng.lognormal(np.log(spend), 0.3, n),
                "orders": rng.poisson(orders, n),
                "joined": pd.Timestamp("2026-01-01")
                - pd.to_timedelta(rng.lognormal(np.log(days), 0.3, n).round(), "D"),
                "plan": draw_levels(plan, plans, n),
                "channel": draw_levels(channel, channels, n),
            }
        )
        for n, age, spend, orders, days, plan, channel in SEGMENTS
    ]
    table = pd.concat(parts).sample(frac=1, random_state=0).reset_index(drop=True)
    table.insert(0, "customer id", [f"C{10_000 + row}" for row in table.index])
    table["age"] = table["age"].astype("Int64").mask(rng.random(len(table)) < 0.04)
    table["monthly spend"] = table["monthly spend"].map("${:,.2f}".format)
    is_uppercase = rng.random(len(table)) < 0.1
    table["plan"] = table["plan"].mask(is_uppercase, table["plan"].str.upper() + " ")
    return table.assign(country="US")


def make_tickets(rng):
    openings = ["", "", "", "Hello. ", "Hi. ", "Urgent: "]
    rows = [
        f"{rng.choice(openings)}{rng.choice(complaints)} {rng.choice(contexts)}; "
        f"{rng.choice(requests)}."
        for contexts, subtopics in THEMES.values()
        for complaints, requests in subtopics.values()
        for _ in range(rng.integers(30, 60))
    ]
    return pd.DataFrame({"text": rng.permutation(rows)})


if __name__ == "__main__":
    for name, make_table in ("customers", make_customers), ("tickets", make_tickets):
        path = Path(__file__).with_name(f"{name}.csv")
        make_table(np.random.default_rng(0)).to_csv(path, index=False)
