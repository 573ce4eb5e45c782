"""Everything that the admin can set. To change a setting, see `changes`."""

from rebooking.core.policy.kinds import Count, Dollars, Duration, Looser, Setting, Switch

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
GOODWILL_CEILING = Dollars(
    name="goodwill_ceiling",
    label="Goodwill ceiling",
    help="The most goodwill that the assistant may propose on one booking.",
    default="50",
    least="0",
    most=str(HIGHEST_LINE_CENTS // 100),
    looser=Looser.WHEN_HIGHER,
)
RATE_LIFETIME = Duration(
    name="rate_lifetime",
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

GROUPS: dict[str, tuple[Setting, ...]] = {
    "Veto windows": (REFUND_VETO_WINDOW, POLICY_VETO_WINDOW),
    "Money": (APPROVAL_LINE, GOODWILL_CEILING, RATE_LIFETIME),
    "Seats": (HOLD_TIME, UNSENT_HOLD_TIME, SCARCE_SEATS),
}
SETTINGS: dict[str, Setting] = {
    setting.name: setting for group in (*GROUPS.values(), [KILL_SWITCH]) for setting in group
}
