"""What a column's name says of it."""

from __future__ import annotations

import re
from typing import Any

ID = re.compile(
    r"(?i:(?:.*[\W_])?(?:id|uid|identifier)|id[\W_].*|unnamed: 0|__index_level_\d+__)|.*[a-z](?:Id|ID)"
    r"|(?i:(?:subject|sample|patient|participant|case|record|row|serial|order|invoice|account|customer|employee)"
    r"[\W_]*(?:id|number|no\.?|nr\.?|#))"
    r"|(?i:zip|(?:zip|post|postal)[\W_]*code|(?:tele)?phone[\W_]*(?:number|no\.?))"
)
UNIT = re.compile(
    r"(?i:(?:subject|subj|patient|participant|person|individual|respondent|child|student|household|family|animal|rat"
    r"|mouse|country|nation|state|province|county|district|city|village|site|station|plot|school|hospital|clinic"
    r"|cent(?:er|re)|firm|company|store|device|sensor|unit|entity|cluster)(?:[\W_]*(?:id|code|name|no\.?))?"
    r"|u?subjid|[ph]id|hhid|nr|iso[23]?c?|ticker)"
)
TIME = re.compile(r"(?i:(?:year|quarter|month|week|day|hour|minute|second|period|time|t)s?(?:[\W_]*\(.*\))?)")
VISIT = re.compile(  # these are times only within a unit
    r"(?i:yr|(?:visit|wave|round|session|occasion|time[\W_]*point)(?:[\W_]*(?:id|no\.?|num|number))?"
    r"|(?:visit|study|survey|fiscal|calendar|follow[\W_]*up)[\W_]*(?:year|month|week|day|time))"
)
AGE = re.compile(r"(?i:age(?:[\W_]*(?:years|months|weeks|days))?)")
DATE = re.compile(r"(?i:date|datetime|timestamp)")  # numbers under it are serial dates, and no values
EPOCH = re.compile(
    r"(?i:(?:.*[\W_])?(?:time|date|datetime|timestamp|stamp|epoch|unix|unixtime|ts|dt|t)(?:[\W_].*)?|.*_at)"
)
NO_VALUE = re.compile("|".join(each.pattern for each in (ID, UNIT, DATE, TIME, VISIT)))
CALENDAR = {  # largest first
    "year": re.compile(r"(?i:year|yr|yyyy|yy)"),
    "quarter": re.compile(r"(?i:quarter|qtr)"),
    "month": re.compile(r"(?i:month|mon|mo)"),
    "day": re.compile(r"(?i:day|dy|dd)"),
    "hour": re.compile(r"(?i:hour|hr|hh)"),
    "minute": re.compile(r"(?i:minute|min)"),
    "second": re.compile(r"(?i:second|sec|ss)"),
}


def is_named(name: Any, *patterns: re.Pattern[str]) -> bool:
    """Whether a name is a text that one of the patterns matches whole."""
    return isinstance(name, str) and any(pattern.fullmatch(name.strip()) for pattern in patterns)
