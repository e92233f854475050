from support import airwatch, json_lines


def test_demo_joins_a_hot_spot_to_its_callsign_and_keeps_the_silent_aircraft_without_range():
    messages = json_lines(airwatch("demo", "--json", "--duration", 8))
    assert {message["mode"] for message in messages} == {"demo"}

    def shows_both(tracks):
        joined = [t for t in tracks if set(t["sources"]) == {"adsb", "thermal"}]
        seen_only = [t for t in tracks if t["sources"] == ["thermal"]]
        return (
            [t["callsign"] for t in joined] == ["DEMO01"]
            and 500 < joined[0]["range_m"] < 3400
            and [t["range_m"] for t in seen_only] == [None]
        )

    assert any(shows_both(message["tracks"]) for message in messages if message["topic"] == "tracks")
