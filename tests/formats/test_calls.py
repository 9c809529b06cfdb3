"""Every table here is synthetic, and its recordings are empty files."""

import logging
from datetime import UTC, datetime, time

import pytest

from whoagain.errors import InputError, UsageError
from whoagain.formats.calls import TableOptions, calls_in_folder, calls_in_table, is_call_table
from whoagain.formats.tables import new_workbook, render_csv
from whoagain.formats.zones import zone_named
from whoagain.records import Call

START = datetime(2024, 5, 31, 14, 15)
RECORD = (
    ',4125550100,200,in,"""Ann"" <4125550100>",SIP/trunk-01,SIP/200-02,Dial,SIP/200,'
    "2024-05-31 14:15:00,,2024-05-31 14:16:05,65,60,ANSWERED,DOCUMENTATION"
)


@pytest.fixture
def read(tmp_path, caplog):
    caplog.set_level(logging.WARNING, "whoagain")

    def read(text, files=(), **options):
        touch(tmp_path, files)
        table = tmp_path / "calls.csv"
        table.write_bytes(text if isinstance(text, bytes) else text.encode())
        return [call for call, _ in calls_in_table(table, TableOptions(**options))]

    return read


def touch(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def column(heading, *cells):
    return render_csv(["path", heading], [(f"{at}.wav", cell) for at, cell in enumerate(cells)])


def test_every_field(read, tmp_path):
    text = (
        "Calls of May\n\nCall ID;File;Date;Time;Duration;ANI;Resolved;Consent;Transcript;Channel;"
        "LinkedID;speaker\nc1;a\\1.wav;31.05.2024;14:15;65,5;(412) 555-0100;TRUE;;1.txt;R;k;Ann\n"
    )
    fields = {"time": START, "duration_s": 65.5, "number": "4125550100", "success": True}
    fields |= {"transcript": "1.txt", "channel": 2, "linked_id": "k"}
    assert read(text) == [Call("c1", tmp_path / "a/1.wav", False, **fields)]


def test_a_workbook_with_its_own_dates(read):
    rows = [("path", "date", "time"), ("a.wav", 45443, 0.59375)]
    rows.append(("b.wav", datetime(2024, 5, 31), time(14, 15)))
    assert [call.time for call in read(new_workbook(rows))] == [START, START]


def test_chosen_columns(read):
    text = "Ton,Beginn,success\na.wav,01/02/2024,perhaps\n"
    (call,) = read(text, columns={"path": "ton", "time": "Beginn", "success": ""}, date_order="dmy")
    assert (call.id, call.time, call.success) == ("a", datetime(2024, 2, 1), None)
    with pytest.raises(UsageError, match="linked_id"):
        read(text, columns={"speaker": "Ton"})
    with pytest.raises(InputError, match="no column is named 'Ende'"):
        read(text, columns={"path": "Ton", "time": "Ende"})
    with pytest.raises(InputError, match="--recordings"):
        read(text)


@pytest.mark.parametrize("heading", ["status", "result", "channel", "start", "length"])
def test_a_vague_column_that_does_not_fit_is_passed_over(read, caplog, heading):
    assert read(column(heading, "", "voice")) == read(column("other", "", ""))
    assert "row 3" in caplog.text


@pytest.mark.parametrize("heading", ["success", "consent", "time", "duration", "caller_channel"])
def test_an_exact_column_that_does_not_fit_is_an_error(read, heading):
    with pytest.raises(InputError, match=r"row 3.*'voice'"):
        read(column(heading, "", "voice"))


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("duration", ["1.250", "65", "0"], [1250, 65, 0]),
        ("duration", ["1.250", "2.000", "65,5", "7"], [1250, 2000, 65.5, 7]),
        ("duration", ["1.250", "65.000", "0", "0"], [1.25, 65, 0, 0]),
        ("duration", ["1.250", "7.5", "65", "66"], [1.25, 7.5, 65, 66]),
        ("duration_ms", ["1.250.000", "65.000"], [1250, 65]),
    ],
)
def test_the_column_says_whether_a_dot_marks_thousands(read, heading, cells, expected):
    assert [call.duration_s for call in read(column(heading, *cells))] == expected


@pytest.mark.parametrize("units", [",UTC,min", "(file),[yyyy-mm-dd hh:mm UTC],(minutes)"])
def test_a_row_of_units_is_part_of_the_header(read, units):
    (call,) = read(f"path,time,duration\n{units}\na.wav,2024-05-31 14:15,1.5\n")

    assert (call.time, call.duration_s) == (START.replace(tzinfo=UTC), 90)


def test_full_width_digits(read):
    cells = "2024/05/31,14:15,1:05,1,2,412-555-0100"
    wide = "".join(each if each == "," else chr(ord(each) + 0xFEE0) for each in cells)
    header = "path,date,time,duration,success,channel,phone\na.wav,"

    assert read(header + wide) == read(header + cells)


def test_outcomes_and_durations(read):
    calls = read(column("outcome", "Resolved", "not resolved", "0.0", "NA"))
    assert [call.success for call in calls] == [True, False, False, None]
    calls = read(column("duration", "1250", "1,250", "0:20:50", "20:50", "20m 50s", "1250,0"))
    assert {call.duration_s for call in calls} == {1250}
    assert read(column("duration_ms", "1500"))[0].duration_s == 1.5


def test_a_column_that_may_be_consent_is_pointed_out(read, caplog):
    read(column("GDPR consent", "no"))
    assert "--column consent=gdprconsent" in caplog.text


@pytest.mark.parametrize(
    "cells",
    [
        ("+1 (412) 555-0100", "4125550100", "14125550100.0", '"Ann" <4125550100>'),
        ("sip:+14125550100@example.org", "412.555.0100 x12", "4.125550100E+09"),
        ("+44 (0)20 7946 0018", "020 7946 0018", "00442079460018", "2079460018", "442079460018"),
    ],
)
def test_spellings_of_one_number(read, cells):
    (number,) = {call.number for call in read(column("phone", *cells))}
    assert number.isdecimal()


@pytest.mark.parametrize(
    ("cell", "stored"),
    [
        ("+1 412 555 0100", "4125550100"),
        ("(412) 555-0100, extension 12", "4125550100"),
        ("011 44 20 7946 0018 ext: 7", "442079460018"),
        ("020 7946 0018 #7", "2079460018"),
        ("+39 02 1234 5678", "390212345678"),
        ("+52 1 55 1234 5678", "5215512345678"),
        ("8 (495) 123-45-67", "84951234567"),
        ("\u0660\u0665\u0660" + "\u0661" * 7, "501111111"),
        ("0042", "0042"),
        ("+299 22 12 34 x12", "299221234"),
        ("123,45", "123,45"),
        ("4125550100-B7", "4125550100-b7"),
        ("sip:Ann@example.org", "ann@example.org"),
    ],
)
def test_a_number_is_spelt_as_stores_have_it(read, cell, stored):
    assert [call.number for call in read(column("phone", cell))] == [stored]


def test_a_national_number_takes_only_a_real_country_code(read):
    calls = read(column("phone", "+353 85 012 3456", "085 012 3456", "0385 012 3456"))
    assert [call.number for call in calls] == ["353850123456", "353850123456", "3850123456"]


def test_a_short_national_number_is_spelt_as_stores_have_it(read):
    calls = read(column("phone", "+960 771-2345", "771-2345", "+354 611 1234", "611 1234"))
    assert [call.number for call in calls[1::2]] == ["9607712345", "6111234"]


def test_numbers_of_two_countries_stay_apart(read):
    calls = read(column("phone", "+442079460018", "+492079460018", "02079460018"))
    assert len({call.number for call in calls}) == 3


def test_withheld_and_ruined_numbers(read, caplog):
    cells = ("Anonymous", "", "+266696687", "0000", "412-555-XXXX", "4.12556E+09", "4,12557E+09")
    assert {call.number for call in read(column("phone", *cells))} == {None}
    assert len(caplog.records) == 1


def test_rows_with_one_id_are_legs(read):
    calls = read("call_id,path\nx,a.wav\nx,b.wav\ny,c.wav\n,d.wav\n,d.mp3\n")
    assert [call.linked_id for call in calls] == ["x", "x", None, None, None]
    assert [call.id for call in calls[3:]] == ["d.wav", "d.mp3"]


def test_a_row_of_totals_is_no_call(read):
    calls = read("id,path,duration\nx,a.wav,6.5E+01\nTotal,,65\n")
    assert [(call.id, call.duration_s) for call in calls] == [("x", 65)]


def test_twilio(read, caplog, tmp_path):
    start = '"Fri, 31 May 2024 14:15:00 +0000"'
    calls = read(
        "sid,parent_call_sid,from,to,direction,start_time,duration,status\n"
        f"CA3,CA2,+14125550100,+14125550198,outbound-dial,{start},,busy\n"
        f"CA1,,+14125550100,+14125550111,inbound,{start},65,completed\n"
        f"CA2,CA1,+14125550100,+14125550199,outbound-dial,{start},60,completed\n"
        f"CA4,,+14125550111,+14125550100,outbound-api,{start},9,failed\n",
        ["audio/CA1.mp3", "audio/CA44.mp3"],
        recordings="audio/{sid}",
    )
    assert [call.linked_id for call in calls] == ["CA1", "CA1", "CA1", None]
    assert [call.path for call in calls] == [None, tmp_path / "audio/CA1.mp3", None, None]
    assert {(call.number, call.time, call.success) for call in calls} == {
        ("4125550100", START.replace(tzinfo=UTC), None)
    }
    assert not caplog.records


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize("tail", ["", ",note", ",,1717164900.1,7", ",,,1717164900.1,7"])
@pytest.mark.parametrize("above", ["", "May\n", ",".join("abcdefghijklmnop") + "\n"])
def test_asterisk(read, caplog, tmp_path, separator, tail, above):
    text = f"{above}{RECORD},1717164900.1{tail}\n{RECORD},1717164900.2{tail}\n"
    files = ["monitor/05/in-1717164900.1.WAV", "monitor/05/in-1717164900.21.wav"]
    first, second = read(text.replace(",", separator), files, zone=UTC)
    linked_id = "1717164900.1" if tail.endswith("7") else None
    fields = {"duration_s": 65, "number": "4125550100", "linked_id": linked_id}
    fields["time"] = START.replace(tzinfo=UTC)
    assert first == Call("1717164900.1", tmp_path / files[0], **fields)
    assert second == Call("1717164900.2", None, **fields)
    assert not caplog.records


def test_asterisk_with_its_headings_and_an_outbound_call(read):
    header = (
        "accountcode,src,dst,dcontext,clid,channel,dstchannel,lastapp,lastdata,start,answer,end,"
        "duration,billsec,disposition,amaflags,uniqueid,consent\n"
    )
    record = RECORD.replace(",4125550100,200,", ",200,4125550177,")
    (call,) = read(f"{header}{record},1717164900.1,no\n", ["1717164900.10.gsm"])
    assert (call.number, call.consent, call.path.name) == ("4125550177", False, "1717164900.10.gsm")


@pytest.mark.parametrize("tail", ["", ",a note", ",1717164900.1"])
def test_asterisk_without_recordings(read, tail):
    with pytest.raises(InputError, match="--recordings"):
        read(f"{RECORD}{tail}\n", ["other.wav"])


def test_cells_are_not_patterns(read):
    files = ["x-[a].wav", "x-a.wav", "x-{id}.wav", "x-b.mp3"]
    calls = read("id\n*\n[a]\n{id}\n3\n.\n", files, recordings="*{id}*")
    names = [call.path and call.path.name for call in calls]
    assert names[:4] == [None, "x-[a].wav", "x-{id}.wav", None]


def test_patterns(read, caplog, tmp_path):
    text, files = "id,day\nab,1\nab,2\n", ["1/recab.wav", "2/recab.wav", "2/recab-in.wav"]
    calls = read(text, files, recordings="{day}\\rec{call_id}*.wav")
    assert [call.path for call in calls] == [tmp_path / name for name in files[:2]]
    assert "row 3 fits several" in caplog.text
    assert read(text, recordings="{day}/")[1].path == tmp_path / "2"
    with pytest.raises(UsageError, match="braces"):
        read(text, recordings="*.wav")
    with pytest.raises(InputError, match="no column is named 'sid'"):
        read(text, recordings="{id}{sid}")


def test_folders_of_turns(read, tmp_path):
    calls = read("path\na.1\nb/c\n", ["a.1/1.wav", "a.1/2.wav", "b/c/1.wav", "d.wav"])
    assert is_call_table(tmp_path / "calls.csv")
    assert calls_in_folder(tmp_path, turn_folders=True) == [*calls, Call("d", tmp_path / "d.wav")]
    assert [call.id for call in calls_in_folder(tmp_path)] == ["a.1/1", "a.1/2", "b/c/1", "d"]


@pytest.mark.parametrize("tail", ["", ",7", ",7,a field of the user's"])
@pytest.mark.parametrize("above", ["", "May\n", ",".join("abcdefghijklmnop") + "\n"])
def test_the_order_of_cdr_custom(read, tmp_path, above, tail):
    record = (
        '"""Ann"" <4125550100>",4125550100,200,in,PJSIP/trunk-01,PJSIP/200-02,Dial,"PJSIP/200,30",'
        "2024-05-31 14:15:00,,2024-05-31 14:16:05,65.500000,60.250000,ANSWERED,DOCUMENTATION,"
    )
    (call,) = read(f"{above}{record},1717164900.1,{tail}\n", ["1717164900.1.wav"])
    fields = {"time": START, "duration_s": 65.5, "number": "4125550100"}
    assert call == Call("1717164900.1", tmp_path / "1717164900.1.wav", **fields)


@pytest.mark.parametrize(
    ("headings", "cell", "field", "value"),
    [
        (
            "Customer phone number|Caller's phone no.|Client mobile|Calling party number|"
            "Telephone number|Phone No|From phone number|Caller ID number|Contact phone (E.164)",
            *("(412) 555-0100", "number", "4125550100"),
        ),
        (
            "Agent phone number|Account number|Ticket no|To phone number|Contact ID|Phone type",
            *("4125550100", "number", None),
        ),
        (
            "Call start time|Start date/time|Date and time of call|Call started at|Start (local)",
            *("2024-05-31 14:15", "time", START),
        ),
        ("Start time (UTC)|Call date GMT", "2024-05-31 14:15", "time", START.replace(tzinfo=UTC)),
        ("End time|Hold time|Date of birth", "2024-05-31 14:15", "time", None),
        ("Call duration (seconds)|Length of call|Duration [s]", "90", "duration_s", 90),
        ("Call length (min)|Duration in minutes", "1.5", "duration_s", 90),
        ("Recording duration (ms)|Duration (milliseconds)", "90000", "duration_s", 90),
        ("Hold duration|Ring duration", "90", "duration_s", None),
        ("Interaction ID|Call reference|Conversation UUID", "c1", "id", "c1"),
        ("Customer ID|Agent ID", "c1", "id", "0"),
        ("Issue resolved?|Call outcome|Was successful", "yes", "success", True),
        ("Customer transcript|Call transcription", "Hello", "transcript", "Hello"),
        ("Customer audio channel|Caller side", "right", "channel", 2),
        ("Consent to recording", "no", "consent", True),
    ],
)
def test_headings_as_people_write_them(read, headings, cell, field, value):
    for heading in headings.split("|"):
        assert getattr(read(column(heading, cell))[0], field) == value, heading


@pytest.mark.parametrize("heading", ["Call outcome", "Call start time"])
def test_a_composed_heading_that_does_not_fit_is_passed_over(read, caplog, heading):
    assert read(column(heading, "01/02/2024")) == read(column("other", ""))
    assert "row 2" in caplog.text


def test_the_run_says_which_column_it_took(read, caplog):
    caplog.set_level(logging.INFO, "whoagain")
    (call,) = read(
        "Number,Recording file name,Date,Call start time,From phone,To phone,Direction,Status\n"
        "1,a.wav,2024-05-31,14:15,4125550111,4125550100,Outbound,closed\n"
    )
    assert (call.time, call.number) == (START, "4125550100")
    assert caplog.messages[-1] == (
        'calls.csv: path from "Recording file name", time from "Date" and "Call start time", '
        'number from "From phone" and "To phone"'
    )


@pytest.mark.parametrize(
    ("zone", "offsets"),
    [
        ("America/New_York", ("-05:00", "-04:00")),
        ("america/new york", ("-05:00", "-04:00")),
        ("GMT", ("+00:00", "+00:00")),
        ("UTC+2", ("+02:00", "+02:00")),
        ("-0330", ("-03:30", "-03:30")),
    ],
)
def test_a_zone_is_given_to_the_times_that_have_none(read, zone, offsets):
    cells = ("2024-01-15 09:00", "2024-07-15 09:00", "2024-07-15 09:00+09:00", "2024-07-15 09:00Z")
    calls = read(column("time", *cells), zone=zone_named(zone))
    assert [call.time.isoformat()[11:] for call in calls] == [
        f"09:00:00{offset}" for offset in (*offsets, "+09:00", "+00:00")
    ]


@pytest.mark.parametrize(("zone", "hint"), [("Berlin", "Europe/Berlin"), ("+15", "UTC")])
def test_an_unknown_zone(zone, hint):
    with pytest.raises(UsageError, match=hint):
        zone_named(zone)


def test_the_hour_that_the_clocks_repeat(read, caplog):
    text = "path,time,uniqueid\na,2024-10-27 02:30,1729989000.1\nb,2024-10-27 02:30,1729992600.2\n"
    first, second = read(text, zone=zone_named("Europe/Berlin"))
    assert ((second.time - first.time).seconds, caplog.text) == (3600, "")

    assert read(column("time", "2024-10-27 02:30"), zone=zone_named("Europe/Berlin"))[0].time == (
        first.time
    )
    assert "row 2: the clocks of Europe/Berlin repeat or skip" in caplog.text


def test_uniqueids_show_that_the_zone_is_wrong(read, caplog):
    read(f"{RECORD},1717164900.1\n", ["1717164900.1.wav"], zone=zone_named("Europe/Berlin"))
    assert "the times are in UTC, but they are read as UTC+02:00" in caplog.text


@pytest.mark.parametrize(
    ("name", "files", "found"),
    [
        ("in-1.1.wav", ["2024/05/01/in-1.1.wav", "2024/05/01/in-1.11.wav"], 0),
        ("in-1.1.wav", ["2024/in-1.1.mp3", "2024/in-1.1.wav"], 1),
        ("in-1.1.wav", ["2024/in-1.1.mp3"], 0),
        ("in-1.1", ["2024/in-1.1.WAV"], 0),
        ("/var/spool/asterisk/monitor/05/a.wav", ["monitor/04/a.wav", "monitor/05/a.wav"], 1),
        ("a.wav", ["05/a.wav", "a.wav"], 1),
        ("a.wav", ["04/a.wav", "05/a.wav"], None),
        ("04/a.wav", ["05/a.wav"], None),
        ("b.wav", ["listed/b.wav"], None),
    ],
)
def test_a_file_that_is_not_where_its_row_says(read, tmp_path, name, files, found):
    call, _ = read(f"recordingfile\n{name}\nlisted/b.wav\n", files)
    assert call.path == tmp_path / (name if found is None else files[found])


def test_bare_names_are_found_in_the_folder_that_is_given(read, tmp_path):
    (call,) = read("recordingfile\na.wav\n", ["a.wav", "spool/05/a.wav"], recordings="spool")
    assert call.path == tmp_path / "spool/05/a.wav"


def test_an_unanswered_call_need_have_no_recording(read, tmp_path):
    (tmp_path / "c.wav").write_bytes(b"RIFF")
    text = "file,disposition\na.wav,NO ANSWER\nb.gsm,BUSY\nc.wav,NO ANSWER\nd.wav,ANSWERED\n"
    paths = [call.path for call in read(text, ["b.gsm"])]
    assert paths == [None, None, tmp_path / "c.wav", tmp_path / "d.wav"]
