"""Weeks of nights in hospitals whose true agenda is known."""

import pytest

from tests.agenda.world import Way, play

WAYS = [
    Way("full", shows_cancelled=False),
    Way("full", "site", ids=False),
    Way("rolling", "physio", shows_cancelled=False),
    Way("rolling", "later", ids=False, shows_cancelled=False, days_ahead=3),
    Way("rolling", shows_cancelled=False, a_day=3),
    Way("changes", days_ahead=3),
    Way("changes", "site", ids=False),
    Way("history", shows_cancelled=False),
    Way("tomorrow", ids=False),
    Way("weekly", "site", shows_cancelled=False),
    Way("monthly"),
    Way("query", shows_cancelled=False),
]


@pytest.mark.parametrize("way", WAYS, ids=lambda way: f"{way.shape}, {way.split}")
def test_no_night_is_wrong_with_exit_0_and_no_sound_night_exits_3(lite, way):
    nights = list(play(lite, way, seed=WAYS.index(way), nights=10))
    assert [night for night in nights if night[0].startswith(("WRONG", "SOUND"))] == []
    assert sum(verdict == "right, exit 0" for verdict, _ in nights) >= 4


def test_it_notices_a_product_that_withdraws_nothing(lite, monkeypatch):
    monkeypatch.setattr("noshow_batch.agenda.absence._lacking", lambda *_: [])
    nights = play(lite, Way(shows_cancelled=False, mishaps=False), seed=0)
    assert any(verdict == "WRONG, EXIT 0" for verdict, _ in nights)
