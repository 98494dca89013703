import pytest

from tests.models.test_text import BODY, PREPROCESSOR, tokenize_body
from topicd.models.text.blocks import BLOCK_LENGTH
from topicd.models.text.tokenizer import filter_user_tokens

HEADERS = "From: ann@example.org\nTo: help@example.org\n\n"


def split_words(text):
    return [span.word for span in PREPROCESSOR.tokenizer.split_spans(text)]


@pytest.mark.parametrize("headers", ["", HEADERS], ids=["plain", "mail"])
@pytest.mark.parametrize(
    "text",
    [
        "Adding a <script> tag breaks checkout: the form never loads",
        "Adding a <style> tag breaks checkout; the form never loads",
        "Ein <script> im Warenkorb (async=true) zerstört das Formular",
        "Hello, is anybody there today?\nThanks\nMy card was stolen yesterday.\nPlease block it.",
        "Hello, is anybody there today?\nThanks\ncard stolen",
        "Hello, is anybody there today?\nThanks\nMY CARD WAS STOLEN",
        "Hello, is anybody there today?\nThanks\n我的卡被偷了。",
        "Hello, is anybody there today?\nRegards,\nAnn\nPS card stolen",
        "Hello, is anybody there today?\n---\nMy card was stolen, call me on 555-0100",
        "Hello, is anybody there at the bank today or tomorrow?\n\nMy card was stolen, call 555-0100",
        "Hello, is anybody there today?\nThanks\n--\nMy card was stolen",
        "Somebody made a large payment\nSent from my account without permission",
        "Hallo, ist heute jemand da?\nViele Grüße\nAnna\nMeine Karte wurde gestohlen",
        "Bonjour, il y a quelqu'un ?\nCordialement\nMa carte a été volée hier.",
        'My parcel is late. On 12/03/2024 I opened a claim and the agent wrote: "we will refund". No refund came.',
        "My parcel is late.\nOn 12/03/2024 at 10:15 the agent wrote: we will refund. No refund came.",
        'My parcel is late. On 12/03/2024 at 10:15, Acme wrote: "we will refund". No refund came.',
        "My parcel is late. On 12/03/2024, Acme wrote: we will refund. No refund came.",
        "My parcel is late.\nI asked help@example.org for a refund twice and they wrote:\nno refund",
        "Mein Paket ist spät.\nAm 12.03.2024 um 10:15 schrieb mir der Kundendienst: kein Geld",
        "Mon colis est perdu.\nLe 12/03/2024 à 10:15, le vendeur m'a écrit : pas de remboursement",
        "Mi paquete no llega.\nEl 12/03/2024 reclamé y el agente escribió: no hay reembolso",
        "I would like to change my booking\nFrom: London Heathrow\nDate: 12 March\nThe airline lost my wheelchair.",
        "I would like to change my booking\nFrom: London\nDate: 12 March 10:15\nTo: Paris\nMy wheelchair is lost.",
        "Wo bleibt mein Paket denn\nVon: Berlin\nGesendet: 12.03.2024 10:15\nEs ist nie angekommen.",
    ],
)
def test_prose_that_resembles_markup_a_quote_or_a_signature_is_kept(headers, text):
    assert tokenize_body(headers + text) == split_words(text)


@pytest.mark.parametrize(
    "text",
    [
        "The kettle has these faults:\n> the lid leaks\n> the cable is short",
        "The kettle is still missing\n>3 weeks late",
        "The kettle leaks again\n--\nIt also trips the fuse.",
    ],
)
def test_quote_marks_and_dashes_outside_mail_can_be_punctuation(text):
    assert tokenize_body(text) == split_words(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Use <script> and then close it with </script> please", "use script and then close it with please"),
        ("Before<script async>for (i = 0; i<count; i++) { load() }</script>after", "before after"),
        ("Before <STYLE>\n<!-- td, th { color: red } -->\n</STYLE> after", "before after"),
        ('<head>\n<script type="text/template">Hello name</script></head>after', "after"),
        ("Before <style>body { color: red } the form fails", "before the form fails"),
        ("Adding <script> fails: <script>var total = 1;</script> see", "adding script fails see"),
    ],
)
def test_only_code_is_removed_with_a_script_or_style_tag(text, expected):
    assert tokenize_body(text) == expected.split()


@pytest.mark.parametrize(
    "trailer",
    [
        "\n\nOn Jan 4, 2027, at 10:15 AM, bob smith <bob@example.org> wrote:\nYour mortgage. It is due.",
        "\n\nLe lun. 4 janv. 2027 à 10:15, Luc Roy <luc@example.org> a écrit :\nVotre prêt. Il est dû.",
        "\n\nEl lun, 4 ene 2027 a las 10:15, Ana (<ana@example.org>) escribió:\nSu hipoteca. Vence hoy.",
        "\n\nIl giorno lun 4 gen 2027 alle ore 10:15 Ugo ha scritto:\nIl mutuo. Scade oggi.",
        "\n\nOp ma 4 jan. 2027 om 10:15 schreef Jan de Wit <jan@example.org>:\n> Uw hypotheek",
        "\n\nFrom: Bob <bob@example.org>\nDate: Monday, 4 January 2027 at 10:15\nTo: Ann\n\nYour mortgage",
        "\n\nVon: Bob\nGesendet: Montag, 4. Januar 2027 10:15\nAn: Ann\nBetreff: Hypothek\n\nSie ist fällig",
        "\n\nMit freundlichen Grüßen\nAnna von Berg\nLeiterin Vertrieb\nAcme GmbH\nTel. 030 555 0100",
        "\n\nKind regards,\nAnn Lee\nSenior customer service manager\nAcme Ltd.\n\nSent from my Samsung Galaxy",
    ],
)
def test_threads_and_signatures_are_removed_in_each_language(trailer):
    assert tokenize_body(BODY + trailer) == tokenize_body(BODY)


ADDRESS_TOKENS = [
    *(f"ann.example{sign}acme.test" for sign in ["&#64;", "&#x40;", "&commat;", "&amp;#64;", "&#064", "＠", "﹫"]),
    *(f"ann.example{sign}acme.test" for sign in ["%40", "%2540", "=40", "\\@", "\\u0040", "\u200b@\u200b", "(at)"]),
    *(f"ann{joint}example@acme.test" for joint in ["\\_", "&#46;", "&lowbar;", "%2E", "\u200b", "\xad", "\ufeff"]),
    "".join(f"&#{ord(character)};" for character in "ann.example@acme.test"),
    "ａｎｎ．ｅｘａｍｐｌｅ＠ａｃｍｅ．ｔｅｓｔ",
    "nguyễn.văn@acme.test",
    '"ann.example"@acme.test',
    "ann.example<wbr>@acme.test",
    "<b>ann</b>.example<span>@</span>acme.test",
    "ann.example @ acme.test",
    "ann [dot] example [at] acme [dot] test",
    "ann dot example at acme dot test",
]


@pytest.mark.parametrize("address", ADDRESS_TOKENS)
def test_address_in_any_encoding_yields_no_token(address):
    text = f"Write to {address} today"
    assert tokenize_body(text) == ["write", "to", "today"]
    assert [text[start:end] for _, start, end in PREPROCESSOR.find_spans(text)] == ["Write", "to", "today"]
    assert list(filter_user_tokens(["write", address])) == ["write"]


def test_words_near_an_at_sign_are_kept():
    assert tokenize_body("Meet @ noon, size=40cm, look at the dot matrix") == split_words(
        "Meet noon size look at the dot matrix"
    )


@pytest.mark.parametrize("unit", ["caf&eacute; <b>ann@example.org</b> lid ", "kettle,lid,", "Am @ schrieb "])
def test_block_boundaries_do_not_change_tokens(unit):
    count = 3 * BLOCK_LENGTH // len(unit)
    assert (
        [span.word for span in PREPROCESSOR.find_spans(unit * count)]
        == tokenize_body(unit * count)
        == tokenize_body(unit) * count
    )


def test_thread_is_detected_across_a_block_boundary():
    body = "lid " * (BLOCK_LENGTH // 4 - 1)
    assert tokenize_body(f"{body}\n-----Original Message-----\nYour mortgage") == body.split()
