import openpyxl
import pytest

import nfweave

CLEAN = {"a-b": 1_500_000_000, "b-NO": 250_500_000, "NO-a": 40_000_000}
ROWS = [["source", "destination", "rate"], ["a", "b", 1500], ["b", "NO", 250.5], ["NO", "a", 40]]
MATRIX = [[None, "a", "b", "NO"], ["a", 0, 1500, None], ["b", None, "-", 250.5], ["NO", 40, 0, 0]]


def chains(path, **keys):
    entry = {"file": str(path), "unit": "Mbps", "functions": ["nat"]} | keys
    return nfweave.load({"topology": {"sites": ["a", "b", "NO"]}, "demands": entry}).chains


def rates(path, **keys):
    return {name: chain.rate for name, chain in chains(path, **keys).items()}


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "d.xlsx")
    return tmp_path / "d.xlsx"


@pytest.mark.parametrize(
    "text",
    [
        "source,destination,rate\na,b,1500\nb,NO,250.5\nNO,a,40\n",
        "\ufeffSOURCE , Target,Rate (Mbps)\r\n\r\nA, B ,1500\r\n,,\r\nb,no,250.5\r\nNO,a,40",
        "Demands, week 12\nExported on Monday\n\nsource;destination;rate;\na;b;1.500;\nb;NO;250,5;\nNO;a;40;\n",
        'sep=,\nrate,from,to,notes\n"1,500",a,b,"big, really"\n250.5,b,NO\n40,NO,a\n0,a,NO\n',
        "# a comment\nsrc\tdst\trate\na\tb\t1.5 Gbit/s\nb\tNO\t250.5\nNO\ta\t4e1\n",
        ",source,destination,rate\n0,a,b,1500\n1,b,NO,250.5\n2,NO,a,40\n",
        ",a,b,NO\na,0,1500,\nb,,-,250.5\nNO,40,0,0\n",
        "Traffic matrix\n\nfrom\\to;NO;b;a\na;;1 500;\nb;250,5;;\nNO;;;40\n",
        "a,b,NO\na,0,1500,0\nb,0,0,250.5\nNO,40,0,0\n",
        "source,a,b,NO\na,0,1500,0\nb,0,0,250.5\nNO,40,0,0\n",
    ],
    ids=range(10),
)
def test_a_table_as_people_save_it_gives_the_clean_result(write, text):
    assert rates(write("d.csv", text)) == CLEAN


@pytest.mark.parametrize("rows", [ROWS, MATRIX, [["Title"], [], *([None, *row] for row in MATRIX)]])
def test_a_workbook_gives_the_clean_result(tmp_path, rows):
    assert rates(workbook(tmp_path, notes=[["Read me"]], demands=rows)) == CLEAN


def test_two_sheets_of_demands_need_a_choice(tmp_path):
    path = workbook(tmp_path, monday=ROWS[:2], tuesday=ROWS)
    with pytest.raises(nfweave.InputError, match="add sheet: monday"):
        rates(path)
    assert rates(path, sheet="tuesday") == CLEAN


def test_a_formula_without_a_result_is_not_taken_for_no_demand(tmp_path):
    with pytest.raises(nfweave.InputError, match="demands!C2 has no saved result"):
        rates(workbook(tmp_path, demands=[MATRIX[0], ["a", 0, "=1000+500"], *MATRIX[2:]]))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("source;destination;rate\na;b;1.500\n", r"d\.csv:2: .*decimal mark or a thousands separator"),
        ('source,destination,rate\na,b,"1,500"\n', r"d\.csv:2: .*decimal mark or a thousands separator"),
        ("source,destination,rate\na,b,1,5\n", r"d\.csv:2: the row has more cells"),
        ("source,destination,rate\na,b,1\nTotal,,1\n", r"d\.csv:3: the row has no destination"),
        ("source,destination,rate\n\na,N0,1\n", r"d\.csv:3: .*unknown site 'N0'"),
        ("source,destination,rate\na,b,-1\n", r"d\.csv:2: .*negative"),
        ("source,destination,rate\na,b,n/a\n", r"d\.csv:2: .*not a rate"),
        ("source,destination,rate (Gbps)\na,b,1\n", "the file counts in Gbps, but the scenario says Mbps"),
        ("source,destination,rate,max_latncy\na,b,1,5ms\n", "did you mean 'max_latency'"),
        ("source,destination,rate,max_latency\na,b,1,5\n", r"d\.csv:2: .*has no unit"),
        ("source,destination,rate,functions\na,b,1,nta\n", r"d\.csv:2: .*unknown function 'nta'"),
        ("source,destination,rate,name\na,b,1,x\nb,a,1,x\n", r"d\.csv:3: .*used twice"),
        ("source,destination\na,b\n", "the column 'rate' is missing"),
        ("a,b,1500\nb,NO,250\n", "head the columns source, destination and rate"),
        ("source,destination,rate\n", "holds no demands"),
        (",a,b,a\na,1,2,3\n", "repeats one"),
    ],
    ids=range(16),
)
def test_a_doubtful_table_gives_a_message(write, text, words):
    with pytest.raises(nfweave.InputError, match=words):
        rates(write("d.csv", text))


def test_the_decimal_mark_can_be_stated(write):
    path = write("d.csv", "source;destination;rate\na;b;1.500\n")
    assert (rates(path, decimal=".")["a-b"], rates(path, decimal=",")["a-b"]) == (1_500_000, 1_500_000_000)


def test_columns_override_the_entrys_terms(write):
    text = "source,destination,rate,max_latency (ms),functions,packet_size,reverse_rate\n"
    text += "a,b|NO,10,2.5,ids > vpn,64,3\na,b,20\na,b,30\n"
    made = chains(write("d.csv", text), max_latency="9ms", scale=2, reverse_ratio=0.5, traffic={"arrivals": "constant"})
    own, plain, _ = made.values()
    assert list(made) == ["a-b-NO", "a-b", "a-b-2"]
    assert (own.exits, own.max_latency, own.functions, own.rate_back) == (
        ("b", "NO"),
        2_500_000,
        ("ids", "vpn"),
        6 * 10**6,
    )
    assert (own.traffic.arrivals, own.traffic.mean_bits) == ("constant", 512)
    assert (plain.rate, plain.rate_back, plain.max_latency, plain.functions) == (
        4 * 10**7,
        2 * 10**7,
        9 * 10**6,
        ("nat",),
    )


def test_demands_are_one_way_and_a_mix_is_dealt_in_turn():
    mix = [{"functions": ["nat"]}, {"functions": ["ids"], "max_latency": "1ms"}]
    entry = {"unit": "Gbps", "max_latency": "9ms", "mix": mix}
    made = list(nfweave.load({"topology": {"source": "sndlib/germany50"}, "demands": entry}).chains.values())
    assert (len(made), sum(each.rate for each in made), {each.rate_back for each in made}) == (662, 2365 * 10**9, {0})
    assert [(each.functions[0], each.max_latency) for each in made[:3]] == [("nat", 9e6), ("ids", 1e6), ("nat", 9e6)]


def test_demands_without_a_unit_are_refused():
    with pytest.raises(nfweave.InputError, match="add unit"):
        nfweave.load({"topology": {"source": "sndlib/polska"}, "demands": {"functions": []}})
