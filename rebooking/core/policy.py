"""Every policy setting, in the order of the Controls page. Read one with `policy.NAME.get()`.

To add a setting, define it here, list it in `TOPICS`, and describe it in docs/reference.md.
`policy_kinds` has the classes, `policy_travel` the settings for flights and fares,
`policy_currency` those for currencies, `policy_text` the checks on text, and `policy_changes` the
only way to change one.
"""

import phonenumbers
from django.urls import reverse
from django.utils import timezone
from phonenumbers import PhoneNumberFormat

from rebooking.core import branding, policy_text, policy_travel
from rebooking.core.locks import Space, lock
from rebooking.core.policy_currency import AIRLINE_CURRENCY, Sum
from rebooking.core.policy_kinds import (
    STORM_OVERRIDES,
    Count,
    Day,
    Dollars,
    Duration,
    Looser,
    OptionalDuration,
    Percent,
    Setting,
    Switch,
    Text,
    TextList,
)
from rebooking.core.policy_kinds import read_once as read_once

HIGHEST_LINE_CENTS = 400_00
"""The highest possible approval line. No setting raises it, and the database enforces it."""


class _LookBack(Duration):
    """A period of reviews, for which any change counts as loosening."""

    def loosens(self, old: int, new: int) -> bool:
        """Count any change: a shorter period forgets bad replies, and a longer one dilutes them."""
        return new != old


# Emergency stops

KILL_SWITCH = Switch(
    name="kill_switch",
    label="Kill switch",
    help="While it is on, every message and every refund goes to people.",
    default="off",
    looser=Looser.WHEN_LOWER,
)
PAYOUTS_PAUSED = Switch(
    name="payouts_paused",
    label="Pause on payouts",
    help="While it is on, no money leaves, not even what Finance has approved.",
    default="off",
    looser=Looser.WHEN_LOWER,
)

EMERGENCY_STOPS = (KILL_SWITCH, PAYOUTS_PAUSED)
"""Any supervisor can turn these on, and an admin can lift them with no veto window."""

# Veto windows

REFUND_VETO_WINDOW = Duration(
    name="refund_veto_window",
    label="Veto window for refunds",
    help="How long an automatic refund waits before it is paid. A veto hands it to Finance.",
    default="10m",
    minimum="0s",
    maximum="48h",
    looser=Looser.WHEN_LOWER,
)
CARE_VETO_WINDOW = Duration(
    name="care_veto_window",
    label="Veto window for meals and hotels",
    help="How long a voucher that the records show as owed waits before it is issued.",
    default="0s",
    minimum="0s",
    maximum="48h",
    looser=Looser.WHEN_LOWER,
)
POLICY_VETO_WINDOW = Duration(
    name="policy_veto_window",
    label="Veto window for loosening policy",
    help="How long a higher limit or a shorter window waits. A veto keeps things as they are.",
    default="48h",
    minimum="0s",
    maximum="30d",
    looser=Looser.WHEN_LOWER,
)

# Automatic money

APPROVAL_LINE = Dollars(
    name="approval_line",
    label="Approval line",
    help="A request that takes a booking's total above this needs Finance. At most $400.00.",
    default=str(HIGHEST_LINE_CENTS // 100),
    minimum="0",
    maximum=str(HIGHEST_LINE_CENTS // 100),
    looser=Looser.WHEN_HIGHER,
)
CUSTOMER_CAP = Dollars(
    name="customer_cap",
    label="Cap per customer",
    help="Automatic money for one e-mail address in any 24 hours, across bookings.",
    default="400",
    minimum="0",
    maximum="10000",
    looser=Looser.WHEN_HIGHER,
)
CUSTOMER_REQUESTS = Count(
    name="customer_requests",
    label="Requests per customer",
    help="Automatic payments to one e-mail address in any 24 hours.",
    default="3",
    minimum="0",
    maximum="100",
    looser=Looser.WHEN_HIGHER,
)
DAILY_CAP = Dollars(
    name="daily_cap",
    label="Daily cap",
    help="Automatic money for the whole desk in one calendar day.",
    default="50000",
    minimum="0",
    maximum="100000000",
    looser=Looser.WHEN_HIGHER,
)
RELEASE_CAP = Dollars(
    name="release_cap",
    label="Daily cap per release",
    help="Automatic money that one release of the assistant offered, in one calendar day.",
    default="25000",
    minimum="0",
    maximum="100000000",
    looser=Looser.WHEN_HIGHER,
)

# Other money

SECOND_APPROVER_ABOVE = Dollars(
    name="second_approver_above",
    label="Second approver above",
    help="Two different approvers decide when a booking's total is above this.",
    default="5000",
    minimum="0",
    maximum="1000000",
    looser=Looser.WHEN_HIGHER,
)
GOODWILL_CEILING = Sum(
    name="goodwill_ceiling",
    label="Goodwill ceiling",
    help="The most goodwill that the assistant may propose on one booking.",
    default="50",
    minimum="0",
    maximum=str(HIGHEST_LINE_CENTS // 100),
    looser=Looser.WHEN_HIGHER,
)
EXCHANGE_RATE_LIFETIME = Duration(
    name="exchange_rate_lifetime",
    label="Life of an exchange rate",
    help="With no rate fresher than this, Finance decides every request in that currency.",
    default="24h",
    minimum="1h",
    maximum="31d",
    looser=Looser.WHEN_HIGHER,
)

# The airline

AIRLINE_NAME = Text(
    name="airline_name",
    label="Airline name",
    help="On the passenger's page and in e-mail.",
    tidy=policy_text.clean_airline_name,
)
AIRLINE_PHONE = Text(
    name="airline_phone",
    label="Airline phone number",
    help="On the passenger's page and in e-mail. It is the only number that a reply may give.",
    tidy=policy_text.clean_phone_number,
)
AIRLINE_COLOUR = Text(
    name="airline_colour",
    label="Airline colour",
    help="On the passenger's pages, like #0b5cad. Links and buttons get a shade that can be read.",
    tidy=branding.clean_colour,
)
ALLOWED_LINKS = TextList(
    name="allowed_links",
    label="Allowed links",
    help="Sites that a reply may point to, separated by commas: example.com, example.org/help.",
    looser=Looser.WHEN_HIGHER,
)
EMAIL_DELAY = Duration(
    name="email_delay",
    label="Wait before e-mailing or texting",
    help="A passenger is sent word of news that they have not seen on their page by then.",
    default="30s",
    minimum="0s",
    maximum="1h",
    looser=Looser.NEVER,
)
TEXT_RATE = Count(
    name="text_rate",
    label="Text segments a second",
    help="What Twilio allows your sender. Any more would queue there, ahead of urgent texts.",
    default="10",
    minimum="1",
    maximum="1000",
    looser=Looser.NEVER,
)

# Passengers' rights


class _GoLiveDay(Day):
    MAX_DAYS_BACK = 7

    def warning(self, value: int) -> str:
        if (days := timezone.localdate().toordinal() - value) <= self.MAX_DAYS_BACK:
            return ""
        return (
            f"{self.write(value)} is {days:,} days ago. The desk would write to everyone whose "
            "trip broke since then, and could refund them automatically. A go-live date is "
            f"normally at most {self.MAX_DAYS_BACK} days ago."
        )


GO_LIVE_DATE = _GoLiveDay(
    name="go_live_date",
    label="Go-live date",
    help="For disruptions from this day on, the desk posts notices and raises automatic refunds.",
    looser=Looser.WHEN_LOWER,
)
TIME_TO_CHOOSE = Duration(
    name="time_to_choose",
    label="Time to choose",
    help="How long after both the notice and the lost flight an automatic refund is raised.",
    default="24h",
    minimum="1s",
    maximum="3d",
    looser=Looser.WHEN_LOWER,
)
MEAL_VOUCHER = Sum(
    name="meal_voucher",
    label="Meal voucher",
    help="For each passenger, on each day that they wait.",
    default="25",
    minimum="1",
    maximum="200",
    looser=Looser.WHEN_HIGHER,
)
HOTEL_VOUCHER = Sum(
    name="hotel_voucher",
    label="Hotel voucher",
    help="For each room of two, on each night that they wait, with transport.",
    default="150",
    minimum="1",
    maximum="1000",
    looser=Looser.WHEN_HIGHER,
)
CARE_WHEN_AT_FAULT = Switch(
    name="care_when_at_fault",
    label="Meals and hotels when at fault",
    help="Also where no law asks for them, once the airline's own fault costs three hours.",
    default="on",
    looser=Looser.WHEN_HIGHER,
)
CARRIER_HOMES = TextList(
    name="carrier_homes",
    label="Carriers' homes and sizes",
    help="For carriers that the desk does not know, separated by commas: 4N CA small, ZZ DE large.",
    tidy=policy_text.clean_carrier_home,
    looser=Looser.WHEN_HIGHER,
)

# Holding seats

HOLD_TIME = Duration(
    name="hold_time",
    label="Time to accept an offer",
    help="Counted from when the reply is sent. An expired offer can be renewed.",
    default="30m",
    minimum="1s",
    maximum="48h",
    looser=Looser.NEVER,
)
UNSENT_HOLD_TIME = Duration(
    name="unsent_hold_time",
    label="Hold while in review",
    help="How long seats stay held for a reply that nobody has sent yet.",
    default="2h",
    minimum="1s",
    maximum="48h",
    looser=Looser.NEVER,
)
SCARCE_SEATS = Count(
    name="scarce_seats",
    label="Scarce seats",
    help="A second or third choice is held only if at least this many seats would stay free.",
    default="3",
    minimum="0",
    maximum="500",
    looser=Looser.NEVER,
)

# The storm profile

STORM_DAILY_CAP = Dollars(
    name="storm_daily_cap",
    label="Daily cap in a storm",
    help="Takes the place of the daily cap while the storm profile is on, if it is higher.",
    default="0",
    minimum="0",
    maximum="100000000",
    looser=Looser.WHEN_HIGHER,
)
STORM_RELEASE_CAP = Dollars(
    name="storm_release_cap",
    label="Daily cap per release in a storm",
    help="Takes the place of the daily cap per release in a storm, if it is higher.",
    default="0",
    minimum="0",
    maximum="100000000",
    looser=Looser.WHEN_HIGHER,
)
STORM_SCARCE_SEATS = Count(
    name="storm_scarce_seats",
    label="Scarce seats in a storm",
    help="The higher it is, the fewer second choices are held while the storm profile is on.",
    default="20",
    minimum="0",
    maximum="500",
    looser=Looser.NEVER,
)
LONGEST_STORM_PROFILE = Duration(
    name="longest_storm_profile",
    label="Longest storm profile",
    help="A lead can switch the storm profile on for this long at most. Then it ends by itself.",
    default="24h",
    minimum="0s",
    maximum="7d",
    looser=Looser.WHEN_HIGHER,
)

STORM_OVERRIDES.update(
    daily_cap=STORM_DAILY_CAP, release_cap=STORM_RELEASE_CAP, scarce_seats=STORM_SCARCE_SEATS
)

# Recovery plans

PLAN_HORIZON = Duration(
    name="plan_horizon",
    label="Longest delay in a plan",
    help="A recovery plan offers no flight that arrives more than this much later than booked.",
    default="48h",
    minimum="1h",
    maximum="71h",
    looser=Looser.NEVER,
)
LAUNCH_OFFER_TIME = Duration(
    name="launch_offer_time",
    label="Time to accept a launched offer",
    help="By day, unless the lead says otherwise. At night, offers last until 10 am.",
    default="2h",
    minimum="1m",
    maximum="48h",
    looser=Looser.NEVER,
)

# Reviewing

UNDO_TIME = Duration(
    name="undo_time",
    label="Time to undo",
    help="How long a reviewer's decision waits before it is carried out.",
    default="4s",
    minimum="0s",
    maximum="1m",
    looser=Looser.NEVER,
)
CLAIM_TIME = Duration(
    name="claim_time",
    label="Hold on a draft",
    help="A draft returns to the queue when its reviewer has been quiet for this long.",
    default="2m",
    minimum="10s",
    maximum="1h",
    looser=Looser.NEVER,
)
IMMINENT_WITHIN = Duration(
    name="imminent_within",
    label="Imminent departure",
    help="Work goes to the front when a flight that it concerns leaves within this time.",
    default="3h",
    minimum="0s",
    maximum="48h",
    looser=Looser.NEVER,
)

# The inbox

OWNER_QUIET_TIME = Duration(
    name="owner_quiet_time",
    label="Hold on a conversation",
    help="An unanswered conversation returns to the pool when its owner has been quiet this long.",
    default="10m",
    minimum="1m",
    maximum="8h",
    looser=Looser.NEVER,
)
ESCALATE_AFTER = Duration(
    name="escalate_after",
    label="Wait before a lead is told",
    help="Leads are alerted when a passenger has waited this long for a person to answer.",
    default="20m",
    minimum="1m",
    maximum="24h",
    looser=Looser.NEVER,
)

# Oversight

PERIODIC_FROM_DAY = Count(
    name="periodic_from_day",
    label="First day for Periodic",
    help="Under Periodic, people read only risky replies and a sample. It can be earned this many "
    "whole days after the desk's first review.",
    default="30",
    minimum="0",
    maximum="3650",
    looser=Looser.WHEN_LOWER,
)
FIRST_PASS_THRESHOLD = Percent(
    name="first_pass_threshold",
    label="First-pass validation needed",
    help="The share of reviewed replies sent unchanged that earns Periodic, and keeps it.",
    default="92%",
    minimum="50%",
    maximum="100%",
    looser=Looser.WHEN_LOWER,
)
FIRST_PASS_WINDOW = _LookBack(
    name="first_pass_window",
    label="Window for first-pass validation",
    help="How far back reviews count for that share. Any change waits, as it could hide misses.",
    default="7d",
    minimum="1h",
    maximum="90d",
    looser=Looser.WHEN_HIGHER,
)
PERIODIC_REVIEWS = Count(
    name="periodic_reviews",
    label="Reviews needed for Periodic",
    help="Of the current release, within that window.",
    default="200",
    minimum="1",
    maximum="1000000",
    looser=Looser.WHEN_LOWER,
)
REVIEW_SAMPLE = Percent(
    name="review_sample",
    label="Sample under Periodic",
    help="The share of ordinary replies that people still read. They read every risky one too.",
    default="10%",
    minimum="1%",
    maximum="100%",
    looser=Looser.WHEN_LOWER,
)
LONGEST_SAMPLE_WAIT = Duration(
    name="longest_sample_wait",
    label="Longest wait for a sampled reply",
    help="Periodic ends if one has gone unread for this long.",
    default="2h",
    minimum="1m",
    maximum="7d",
    looser=Looser.WHEN_HIGHER,
)
PERIODIC_PAUSE = Duration(
    name="periodic_pause",
    label="Pause after people refuse Periodic",
    help="How long the desk waits to ask again after a veto, or a return that someone ordered.",
    default="7d",
    minimum="1m",
    maximum="365d",
    looser=Looser.WHEN_LOWER,
)
SECOND_LOOK_SAMPLE = Percent(
    name="second_look_sample",
    label="Reviews that a lead looks at again",
    help="Picked at random. 5% is one in twenty. Twice as many of those read together.",
    default="5%",
    minimum="0%",
    maximum="100%",
    looser=Looser.WHEN_LOWER,
)
REVIEWER_HOURLY_RATE = Sum(
    name="reviewer_hourly_rate",
    label="Cost of a reviewer's hour",
    help="Used only for the cost per resolved conversation.",
    default="30",
    minimum="0",
    maximum="1000",
    looser=Looser.NEVER,
)

# The model

BUILTIN_FALLBACK = Switch(
    name="builtin_fallback",
    label="Fall back to the built-in engine",
    help="While the model keeps failing. When off, those messages go to people.",
    default="off",
    looser=Looser.WHEN_HIGHER,
)
DAILY_MODEL_SPEND = Dollars(
    name="daily_model_spend",
    label="Daily model spend",
    help="When a calendar day has cost this much, messages go to people.",
    default="200",
    minimum="0",
    maximum="1000000",
    looser=Looser.WHEN_HIGHER,
)
DAILY_MODEL_TOKENS = Count(
    name="daily_model_tokens",
    label="Daily model tokens",
    help="A ceiling on the day's tokens, which holds even if the model's price is not known.",
    default="100000000",
    minimum="0",
    maximum="999999999",
    looser=Looser.WHEN_HIGHER,
)
TURN_ROUNDS = Count(
    name="turn_rounds",
    label="Rounds in a turn",
    help="How many times the model is asked before a message goes to people.",
    default="8",
    minimum="1",
    maximum="30",
    looser=Looser.WHEN_HIGHER,
)
TURN_TOKENS = Count(
    name="turn_tokens",
    label="Tokens in a turn",
    help="Read and written, cached ones included.",
    default="80000",
    minimum="1",
    maximum="2000000",
    looser=Looser.WHEN_HIGHER,
)
TURN_TIME = Duration(
    name="turn_time",
    label="Time for a turn",
    help="Spent working or waiting to retry, not queueing.",
    default="2m",
    minimum="1s",
    maximum="30m",
    looser=Looser.NEVER,
)
ROUND_TIME = Duration(
    name="round_time",
    label="Time for one round",
    help="How long one request to the model may take.",
    default="30s",
    minimum="1s",
    maximum="10m",
    looser=Looser.NEVER,
)

# Releases

ROLLOUT_STEP_TIME = Duration(
    name="rollout_step_time",
    label="Time at each rollout step",
    help="How long a release stays at 10% of new conversations, and then at 50%.",
    default="48h",
    minimum="0s",
    maximum="30d",
    looser=Looser.WHEN_LOWER,
)
ROLLOUT_REVIEWS = Count(
    name="rollout_reviews",
    label="Reviews for each rollout step",
    help="Of the new release's replies, and as many of the live one's to compare them with.",
    default="50",
    minimum="5",
    maximum="100000",
    looser=Looser.WHEN_LOWER,
)
ROLLOUT_VETO_WINDOW = Duration(
    name="rollout_veto_window",
    label="Veto window for a rollout step",
    help="How long leads and admins have to stop a release from reaching more passengers.",
    default="1h",
    minimum="0s",
    maximum="7d",
    looser=Looser.WHEN_LOWER,
)
RELEASE_KEPT_FOR = Duration(
    name="release_kept_for",
    label="A quiet conversation keeps a replaced release for",
    help="If the passenger writes again after longer than this, the live release answers.",
    default="14d",
    minimum="1h",
    maximum="365d",
    looser=Looser.NEVER,
)

# The reservation system

CONFIRM_CHANGES = Switch(
    name="confirm_changes",
    label="Wait for confirmation of changes",
    help="New flights are booked, and fares paid back, only once the reservation system confirms.",
    default="off",
    looser=Looser.WHEN_LOWER,
)
CONFIRM_WITHIN = Duration(
    name="confirm_within",
    label="Time to confirm a change",
    help="A change that is neither confirmed nor refused by then goes to staff.",
    default="5m",
    minimum="1s",
    maximum="24h",
    looser=Looser.NEVER,
)
DIVIDE_PARTIES = Switch(
    name="divide_parties",
    label="Change bookings for some of their passengers",
    help="Turn this on only if the reservation system handles a change for part of a party.",
    default="on",
    looser=Looser.NEVER,
)
FEED_STALE_AFTER = OptionalDuration(
    name="feed_stale_after",
    label="Feed is stale after",
    help="With no word for this long, offers and automatic payouts wait. Write off for never.",
    default="6h",
    minimum="1m",
    maximum="off",
    looser=Looser.WHEN_HIGHER,
)

# Alerts and drills

DIGEST_INTERVAL = Duration(
    name="digest_interval",
    label="Time between digests",
    help="How long alerts are gathered for one e-mail or chat message. Alarms go at once.",
    default="5m",
    minimum="0s",
    maximum="24h",
    looser=Looser.WHEN_HIGHER,
)
REMIND_FINANCE_AFTER = Duration(
    name="remind_finance_after",
    label="Remind Finance after",
    help="How long a request waits for a decision before approvers are reminded.",
    default="4h",
    minimum="1s",
    maximum="7d",
    looser=Looser.NEVER,
)
DRILL_INTERVAL = Duration(
    name="drill_interval",
    label="Time between drills",
    help="How often the kill switch is tested on a made-up passenger.",
    default="7d",
    minimum="1h",
    maximum="90d",
    looser=Looser.WHEN_HIGHER,
)
DRILL_ANSWER_TIME = Duration(
    name="drill_answer_time",
    label="Time to answer a drill",
    help="How long the contact centre and Finance each have to say that they are there.",
    default="8h",
    minimum="1m",
    maximum="3d",
    looser=Looser.WHEN_HIGHER,
)

# Signing in

STAFF_IDLE_TIME = Duration(
    name="staff_idle_time",
    label="Idle time before sign-out",
    help="Staff who do nothing for this long sign in again, even on a page that refreshes.",
    default="30m",
    minimum="5m",
    maximum="12h",
    looser=Looser.WHEN_HIGHER,
)

# Privacy

CONVERSATION_RETENTION = Duration(
    name="conversation_retention",
    label="Keep conversations for",
    help="From their last activity. Then their words and traces are erased for good.",
    default="90d",
    minimum="7d",
    maximum="3650d",
    looser=Looser.WHEN_LOWER,  # Shortening it destroys evidence, and cannot be undone.
)

# The Controls page

TOPICS: dict[str, dict[str, tuple[Setting, ...]]] = {
    "money": {
        "Veto windows": (REFUND_VETO_WINDOW, CARE_VETO_WINDOW, POLICY_VETO_WINDOW),
        "Automatic money": (APPROVAL_LINE, CUSTOMER_CAP, CUSTOMER_REQUESTS, DAILY_CAP, RELEASE_CAP),
        "Other money": (SECOND_APPROVER_ABOVE, GOODWILL_CEILING, EXCHANGE_RATE_LIFETIME),
    },
    "passengers": {
        "The airline": (
            AIRLINE_NAME,
            AIRLINE_PHONE,
            AIRLINE_COLOUR,
            AIRLINE_CURRENCY,
            ALLOWED_LINKS,
            EMAIL_DELAY,
            TEXT_RATE,
        ),
        "Passengers' rights": (
            GO_LIVE_DATE,
            TIME_TO_CHOOSE,
            MEAL_VOUCHER,
            HOTEL_VOUCHER,
            CARE_WHEN_AT_FAULT,
            CARRIER_HOMES,
        ),
    },
    "seats": {"Holding seats": (HOLD_TIME, UNSENT_HOLD_TIME, SCARCE_SEATS), **policy_travel.GROUPS},
    "storms": {
        "The storm profile": (
            STORM_DAILY_CAP,
            STORM_RELEASE_CAP,
            STORM_SCARCE_SEATS,
            LONGEST_STORM_PROFILE,
        ),
        "Recovery plans": (PLAN_HORIZON, LAUNCH_OFFER_TIME),
    },
    "review": {
        "Reviewing": (UNDO_TIME, CLAIM_TIME, IMMINENT_WITHIN),
        "The inbox": (OWNER_QUIET_TIME, ESCALATE_AFTER),
        "Oversight": (
            PERIODIC_FROM_DAY,
            FIRST_PASS_THRESHOLD,
            FIRST_PASS_WINDOW,
            PERIODIC_REVIEWS,
            REVIEW_SAMPLE,
            LONGEST_SAMPLE_WAIT,
            PERIODIC_PAUSE,
            SECOND_LOOK_SAMPLE,
            REVIEWER_HOURLY_RATE,
        ),
    },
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
        "Releases": (ROLLOUT_STEP_TIME, ROLLOUT_REVIEWS, ROLLOUT_VETO_WINDOW, RELEASE_KEPT_FOR),
    },
    "operations": {
        "The reservation system": (
            CONFIRM_CHANGES,
            CONFIRM_WITHIN,
            DIVIDE_PARTIES,
            FEED_STALE_AFTER,
        ),
        "Alerts and drills": (
            DIGEST_INTERVAL,
            REMIND_FINANCE_AFTER,
            DRILL_INTERVAL,
            DRILL_ANSWER_TIME,
        ),
        "Signing in": (STAFF_IDLE_TIME,),
        "Privacy": (CONVERSATION_RETENTION,),
    },
}
"""The tabs of the Controls page, each with its groups of settings."""

GROUPS = {title: group for groups in TOPICS.values() for title, group in groups.items()}

SETTINGS: dict[str, Setting] = {
    setting.name: setting for group in (*GROUPS.values(), EMERGENCY_STOPS) for setting in group
}

FIRST_TOPIC = next(iter(TOPICS))

_TOPIC_OF = {
    setting.name: topic
    for topic, groups in TOPICS.items()
    for group in groups.values()
    for setting in group
}


def kill_switch_is_on() -> bool:
    """Read the kill switch, and stop it from changing until this transaction ends.

    So once turning it on has returned, no transaction that found it off is still to commit.
    """
    lock(Space.KILL_SWITCH, 0, shared=True)
    return KILL_SWITCH.get()


def payouts_are_paused() -> bool:
    """Read the pause on payouts, under the same lock as `kill_switch_is_on`."""
    lock(Space.KILL_SWITCH, 0, shared=True)
    return PAYOUTS_PAUSED.get()


def topic_of(setting: Setting) -> str:
    """Return a setting's tab. Approvers' limits are in no group, and are on the first tab."""
    return _TOPIC_OF.get(setting.name, FIRST_TOPIC)


def controls_url(setting: Setting) -> str:
    """Return the URL of the tab that shows a setting."""
    return reverse("controls", query={"topic": topic_of(setting)})


def setting_url(setting: Setting) -> str:
    """Return the URL of a setting's own row."""
    return f"{controls_url(setting)}#{setting.name}"


def dialling_link(phone: str) -> str:
    """Return the `tel:` link for a phone number."""
    return phonenumbers.format_number(phonenumbers.parse(phone), PhoneNumberFormat.RFC3966)
