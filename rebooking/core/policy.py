"""Everything that the admin can set. To change a setting, see `changes`."""

from rebooking.core import (
    accounts,
    airline,
    oversight,
    policy_travel,
    privacy,
    releases,
    reservations,
    reviewing,
    rights,
    storms,
    takeover,
)
from rebooking.core.policy_kinds import Count, Dollars, Duration, Looser, Setting, Switch

HIGHEST_LINE_CENTS = 400_00
"""No setting moves this, and the database enforces it too."""

REFUND_VETO_WINDOW = Duration(
    name="refund_veto_window",
    label="Veto window for refunds",
    help="How long an automatic refund waits before it is paid. A veto hands it to Finance.",
    default="10m",
    least="0s",
    most="48h",
    looser=Looser.WHEN_LOWER,
)
POLICY_VETO_WINDOW = Duration(
    name="policy_veto_window",
    label="Veto window for loosening policy",
    help="How long a higher limit or a shorter window waits. A veto keeps things as they are.",
    default="48h",
    least="0s",
    most="30d",
    looser=Looser.WHEN_LOWER,
)
APPROVAL_LINE = Dollars(
    name="approval_line",
    label="Approval line",
    help="A request that takes a booking's total above this needs Finance. At most $400.00.",
    default=str(HIGHEST_LINE_CENTS // 100),
    least="0",
    most=str(HIGHEST_LINE_CENTS // 100),
    looser=Looser.WHEN_HIGHER,
)
CUSTOMER_CAP = Dollars(
    name="customer_cap",
    label="Cap per customer",
    help="Automatic money for one e-mail address in any 24 hours, across bookings.",
    default="400",
    least="0",
    most="10000",
    looser=Looser.WHEN_HIGHER,
)
CUSTOMER_REQUESTS = Count(
    name="customer_requests",
    label="Requests per customer",
    help="Automatic payments to one e-mail address in any 24 hours.",
    default="3",
    least="0",
    most="100",
    looser=Looser.WHEN_HIGHER,
)
DAILY_CAP = Dollars(
    name="daily_cap",
    label="Daily cap",
    help="Automatic money for the whole desk in one calendar day.",
    default="50000",
    least="0",
    most="100000000",
    looser=Looser.WHEN_HIGHER,
)
RELEASE_CAP = Dollars(
    name="release_cap",
    label="Daily cap per release",
    help="Automatic money that one release of the assistant offered, in one calendar day.",
    default="25000",
    least="0",
    most="100000000",
    looser=Looser.WHEN_HIGHER,
)
SECOND_APPROVER_ABOVE = Dollars(
    name="second_approver_above",
    label="Second approver above",
    help="Two different approvers decide when a booking's total is above this.",
    default="5000",
    least="0",
    most="1000000",
    looser=Looser.WHEN_HIGHER,
)
GOODWILL_CEILING = Dollars(
    name="goodwill_ceiling",
    label="Goodwill ceiling",
    help="The most goodwill that the assistant may propose on one booking.",
    default="50",
    least="0",
    most=str(HIGHEST_LINE_CENTS // 100),
    looser=Looser.WHEN_HIGHER,
)
EXCHANGE_RATE_LIFETIME = Duration(
    name="exchange_rate_lifetime",
    label="Life of an exchange rate",
    help="With no rate fresher than this, Finance decides every request in that currency.",
    default="24h",
    least="1h",
    most="31d",
    looser=Looser.WHEN_HIGHER,
)
HOLD_TIME = Duration(
    name="hold_time",
    label="Time to accept an offer",
    help="Counted from when the reply is sent. An expired offer can be renewed.",
    default="30m",
    least="1s",
    most="48h",
    looser=Looser.NEVER,
)
UNSENT_HOLD_TIME = Duration(
    name="unsent_hold_time",
    label="Hold while in review",
    help="How long seats stay held for a reply that nobody has sent yet.",
    default="2h",
    least="1s",
    most="48h",
    looser=Looser.NEVER,
)
SCARCE_SEATS = Count(
    name="scarce_seats",
    label="Scarce seats",
    help="A second or third choice is held only if at least this many seats would stay free.",
    default="3",
    least="0",
    most="500",
    looser=Looser.NEVER,
)
KILL_SWITCH = Switch(
    name="kill_switch",
    label="Kill switch",
    help="While it is on, every message and every refund goes to people.",
    default="off",
    least="off",
    most="on",
    looser=Looser.WHEN_LOWER,
)
PAYOUTS_PAUSED = Switch(
    name="payouts_paused",
    label="Pause on payouts",
    help="While it is on, no money leaves, not even what Finance has approved.",
    default="off",
    least="off",
    most="on",
    looser=Looser.WHEN_LOWER,
)
DIGEST_INTERVAL = Duration(
    name="digest_interval",
    label="Time between digests",
    help="How long alerts are gathered for one e-mail or chat message. Alarms go at once.",
    default="5m",
    least="0s",
    most="24h",
    looser=Looser.WHEN_HIGHER,
)
REMIND_FINANCE_AFTER = Duration(
    name="remind_finance_after",
    label="Remind Finance after",
    help="How long a request waits for a decision before approvers are reminded.",
    default="4h",
    least="1s",
    most="7d",
    looser=Looser.NEVER,
)
DRILL_INTERVAL = Duration(
    name="drill_interval",
    label="Time between drills",
    help="How often the kill switch is tested on a made-up passenger.",
    default="7d",
    least="1h",
    most="90d",
    looser=Looser.WHEN_HIGHER,
)
DRILL_ANSWER_TIME = Duration(
    name="drill_answer_time",
    label="Time to answer a drill",
    help="How long the contact centre and Finance each have to say that they are there.",
    default="8h",
    least="1m",
    most="3d",
    looser=Looser.WHEN_HIGHER,
)
TURN_ROUNDS = Count(
    name="turn_rounds",
    label="Rounds in a turn",
    help="How many times the model is asked before a message goes to people.",
    default="8",
    least="1",
    most="30",
    looser=Looser.WHEN_HIGHER,
)
TURN_TOKENS = Count(
    name="turn_tokens",
    label="Tokens in a turn",
    help="Read and written, cached ones included.",
    default="80000",
    least="1",
    most="2000000",
    looser=Looser.WHEN_HIGHER,
)
TURN_TIME = Duration(
    name="turn_time",
    label="Time for a turn",
    help="Spent working or waiting to retry, not queueing.",
    default="2m",
    least="1s",
    most="30m",
    looser=Looser.NEVER,
)
ROUND_TIME = Duration(
    name="round_time",
    label="Time for one round",
    help="How long one request to the model may take.",
    default="30s",
    least="1s",
    most="10m",
    looser=Looser.NEVER,
)
DAILY_MODEL_SPEND = Dollars(
    name="daily_model_spend",
    label="Daily model spend",
    help="When a calendar day has cost this much, messages go to people.",
    default="200",
    least="0",
    most="1000000",
    looser=Looser.WHEN_HIGHER,
)
DAILY_MODEL_TOKENS = Count(
    name="daily_model_tokens",
    label="Daily model tokens",
    help="A ceiling on the day's tokens, which holds even if the model's price is not known.",
    default="100000000",
    least="0",
    most="999999999",
    looser=Looser.WHEN_HIGHER,
)
BUILTIN_FALLBACK = Switch(
    name="builtin_fallback",
    label="Fall back to the built-in engine",
    help="While the model keeps failing. When off, those messages go to people.",
    default="off",
    least="off",
    most="on",
    looser=Looser.WHEN_HIGHER,
)

TOPICS: dict[str, dict[str, tuple[Setting, ...]]] = {
    "money": {
        "Veto windows": (REFUND_VETO_WINDOW, POLICY_VETO_WINDOW),
        "Automatic money": (APPROVAL_LINE, CUSTOMER_CAP, CUSTOMER_REQUESTS, DAILY_CAP, RELEASE_CAP),
        "Other money": (SECOND_APPROVER_ABOVE, GOODWILL_CEILING, EXCHANGE_RATE_LIFETIME),
    },
    "passengers": {**airline.GROUPS, **rights.GROUPS},
    "seats": {"Holding seats": (HOLD_TIME, UNSENT_HOLD_TIME, SCARCE_SEATS), **policy_travel.GROUPS},
    "storms": storms.GROUPS,
    "review": {**reviewing.GROUPS, **takeover.GROUPS, **oversight.GROUPS},
    "assistant": {
        "The model": (
            BUILTIN_FALLBACK,
            DAILY_MODEL_SPEND,
            DAILY_MODEL_TOKENS,
            TURN_ROUNDS,
            TURN_TOKENS,
            TURN_TIME,
            ROUND_TIME,
        ),
        **releases.GROUPS,
    },
    "operations": {
        **reservations.GROUPS,
        "Alerts and drills": (
            DIGEST_INTERVAL,
            REMIND_FINANCE_AFTER,
            DRILL_INTERVAL,
            DRILL_ANSWER_TIME,
        ),
        **accounts.GROUPS,
        **privacy.GROUPS,
    },
}
"""The tabs of the Controls page."""

GROUPS = {title: group for groups in TOPICS.values() for title, group in groups.items()}
BRAKES = (KILL_SWITCH, PAYOUTS_PAUSED)
"""Any lead, approver or admin can put these on, and an admin can lift them at once."""

SETTINGS: dict[str, Setting] = {
    setting.name: setting for group in (*GROUPS.values(), BRAKES) for setting in group
}
