"""The sentences here are model-written."""

from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from sklearn.metrics import normalized_mutual_info_score as nmi

from tests.support.bilingual import generate_messages
from tests.support.synthetic import create_synthetic_corpus, train_model
from topicd.core.errors import format_detail
from topicd.core.ingest.readers.cell_classification import count_words
from topicd.core.query.representatives import _extract_bigrams
from topicd.models.document import Document
from topicd.models.encoders.registry import EncoderRegistry
from topicd.models.errors import InvalidInputError
from topicd.models.fitted.serialization import load_stored_model, serialize_model
from topicd.models.languages.detection import LANGUAGES, detect_languages
from topicd.models.languages.segmentation import segment_words
from topicd.models.languages.stemming import stem_word
from topicd.models.languages.stop_words import get_stop_words
from topicd.models.options import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, TrainingOptions
from topicd.models.text.corpus import read_corpus
from topicd.models.text.phrases import Phrases
from topicd.models.text.signatures import find_signature_start
from topicd.models.text.tokenizer import TOKENIZER_VERSION, get_tokenizer

# A sentence, and its expected words after stop word removal.
SAMPLES = {
    "en": ("The bank has blocked my card and I cannot pay", "bank blocked card pay"),
    "zh": ("我的信用卡被银行冻结了，因为密码错误。", "信用卡 银行 冻结 密码 错误"),
    "ja": ("クレジットカードの請求について銀行に電話しました。", "クレジットカード 請求 銀行 電話"),
    "ko": ("은행에서 신용카드를 정지했습니다 그리고 돈이나 통장은 없습니다", "은행 신용카드 정지 돈 통장"),
    "th": ("ฉันโทรไปที่ธนาคารเพราะบัตรเครดิตถูกระงับ", "โทร ธนาคาร บัตร เครดิต ระงับ"),
    "hi": ("मेरे बैंक खाते में पैसे नहीं हैं", "बैंक खाते पैसे"),
    "ta": ("நான் இந்த வங்கியில் ஒரு கணக்கு திறந்தேன்", "வங்கியில் கணக்கு திறந்தேன்"),
    "tr": ("İstanbul için bir bilet aldım ama bu tren çok yavaş", "istanbul bilet aldım tren yavaş"),
    "de": ("Die Bank of Kanada hat mein Konto gesperrt, gegen das Recht", "bank kanada konto gesperrt recht"),
    "fr": ("Je suis dans un café avec l'équipe et nous avons des crêpes", "café équipe crêpes"),
    "es": ("El banco bloqueó mi cuenta y no puedo pagar con la tarjeta", "banco bloqueó cuenta pagar tarjeta"),
    "ru": ("Банк заблокировал карту, и я не могу снять деньги", "банк заблокировал карту снять деньги"),
    "ar": ("أريد فتح حساب في البنك مع بطاقة", "فتح حساب البنك بطاقة"),
}


def split_content_words(text, language):
    tokenizer = get_tokenizer([language])
    stop_words = set(map(tokenizer.normalize_word, get_stop_words([language])))
    return [span.word for span in tokenizer.split_spans(text) if span.word not in stop_words]


@pytest.mark.parametrize("language", SAMPLES)
def test_sentence_language_and_words_are_detected(language):
    text, expected = SAMPLES[language]
    assert detect_languages([text]) == [language]
    assert split_content_words(text, language) == expected.split()


@pytest.mark.parametrize(
    "texts",
    [
        create_synthetic_corpus(topic_count=30).texts,
        ["card declined", "pin blocked?", "Do I need a PIN", "where is my card", "I am in Los Angeles"] * 9,
        ["possible multiple relative force", "general final total"],
        ["", "12345", "\ud800\0"],
        [],
    ],
    ids=["made-up words", "queries", "words in other lists", "no words", "no texts"],
)
def test_language_defaults_to_english_without_evidence(texts):
    assert detect_languages(texts) == ["en"]


def test_languages_above_the_minimum_fraction_are_sorted_by_frequency():
    counts = Counter(en=30, de=55, zh=14, fr=1)
    assert detect_languages([SAMPLES[language][0] for language in counts.elements()]) == ["de", "en", "zh"]


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("tr", "hızlı HIZLI ışık Işık IŞIK İYİLİK I\u0307zmir NASIL", "hızlı hızlı ışık ışık ışık iyilik izmir"),
        ("tr", "Instagram Istanbul IBAN PIN WIFI COVID-19 LOGIN", "instagram istanbul iban pin wifi covid-19 login"),
        ("tr", "Ankara'nın İzmir’deki 2020'lerde 5G'nin 'kargo' C#'tan", "ankara izmir 5g kargo c#"),
        ("en", "HIZLI Ankara'nın", "hizli ankara nın"),
        ("he", 'דו"ח מע״מ, מנכ"לית (דו"חות) ג׳ירפה', 'דו"ח מע"מ מנכ"לית דו"חות ג\'ירפה'),
        ("he", 'ה"בית" ו"שלום" "ספר" סֵפֶר', "בית שלום ספר ספר"),
        ("ar", "المدرسة المَدْرَسَة المـدرسة فِي ـــ", "المدرسة المدرسة المدرسة"),
        ("ar", "عدس قط رب زيارة", "عدس قط رب زيارة"),
        (
            "ko",
            "앱을 앱이 앱도 돈이 차가 은행이 카드가 고양이가 5G를 C++에서",
            "앱 앱 앱 돈 차 은행 카드 고양이 5g c++",
        ),
        ("ko", "와이파이 고양이 전문가 피부과 마을 길이 휴가", "와이파이 고양이 전문가 피부과 마을 길이 휴가"),
        ("hi", "मेरा घर", "घर"),
        ("ms", "harga dan perkhidmatan bank", "harga perkhidmatan bank"),
    ],
)
def test_spelling_variants_and_suffixes_yield_the_content_word(language, text, expected):
    assert split_content_words(text, language) == expected.split()


def test_detected_turkish_selects_its_tokenizer():
    nouns = ["kargo", "paket", "fatura", "kart", "banka", "hesap", "bilet", "tren", "otel", "yemek", "kitap", "okul"]
    documents = [Document(f"Bu {first} ve {second} için çok HIZLI ama Ankara'nın") for first, second in pairwise(nouns)]
    vocabulary = read_corpus(documents, TrainingOptions(boilerplate="keep")).vocabulary
    assert set(vocabulary.words) == {*nouns[1:-1], "hızlı", "ankara"}
    assert vocabulary.vectorize([Document("HIZLI hızlı")]).counts.max() == 2


def test_over_fifty_languages_have_stop_words():
    assert sum(len(get_stop_words([language])) >= 25 for language in LANGUAGES) > 50


@pytest.mark.parametrize(
    ("chunk", "words"),
    [
        ("信用卡被銀行凍結", "信用卡 銀行 凍結"),
        ("😀2024年iPhone手机\0银行\ud800账户", "iPhone 手机 银行 账户"),
        ("𠮷の車を買った", "𠮷 車"),
        ("ATM에서", "ATM"),
        ("90平别墅", "别墅"),
        ("회의", "회의"),
    ],
)
def test_unspaced_text_is_segmented_into_words(chunk, words):
    assert [chunk[start:end] for start, end in segment_words(chunk, TOKENIZER_VERSION)] == words.split()


@given(st.text(st.sampled_from("银行卡銀𠮷のカーｶﾞ々은행을ธนาคั้ລາខ្មမြa1。\0\ud800\u0301😀") | st.characters()))
def test_segment_spans_are_ordered_and_within_the_chunk(chunk):
    previous_end = 0
    for start, end in segment_words(chunk, TOKENIZER_VERSION):
        assert previous_end <= start < end <= len(chunk)
        previous_end = end


@pytest.mark.parametrize("letter", "银のカーทລខမ")
def test_every_unspaced_script_is_recognized_by_phrases_headers_similarity_and_signatures(letter):
    assert Phrases([(0, 1), (0, 2)], None, None).to_strings([letter, letter, "pin"]) == [letter * 2, f"{letter} pin"]
    assert count_words(letter * 19) == 5
    assert (letter, letter) in _extract_bigrams(letter * 2)
    lines = ["The card was declined", "Thanks", letter * 16]
    assert find_signature_start(lines, is_mail=False) == len(lines)


def test_plural_shares_its_stem_only_with_its_singular():
    def compare_stems(pairs, language):
        return [len({stem_word(word, language) for word in pair.split("/")}) == 1 for pair in pairs.split()]

    assert all(
        compare_stems("cards/card boxes/box policies/policy women/woman movies/movie caches/cache buses/bus", "en")
    )
    assert not any(compare_stems("encrypted/encryption news/new planes/plan loss/los paying/pay", "en"))
    assert all(
        compare_stems("karten/karte häuser/haus apps/app preise/preis", "de") + compare_stems("банки/банк", "ru")
    )
    assert stem_word("银行", "zh") == "银行"


@pytest.mark.parametrize(("languages", "context"), [(["en", "de"], "auto"), (["en", "de", "zh"], "static")])
def test_multilingual_corpus_is_clustered_by_topic_not_language(languages, context):
    texts, topics, text_languages = generate_messages(languages, 240)
    trained = train_model(texts, topics=4, context=context, vector_epochs=1)
    assert trained.model.manifest.encoder.name == MULTILINGUAL_ENCODER
    assert sorted(trained.model.manifest.metrics["languages"]) == sorted(languages)
    assert nmi(topics, trained.scores.theta.argmax(axis=1)) > 0.85
    assert nmi(text_languages, trained.scores.theta.argmax(axis=1)) < 0.05
    stored = load_stored_model(serialize_model(trained.model), EncoderRegistry())
    inference = stored.infer(
        [Document("The bank refused a loan on my savings account"), Document("Die Bank will eine Gebühr für das Konto")]
    )
    assert inference.theta.argmax(axis=1).tolist() == [trained.scores.theta[topics.index(0)].argmax()] * 2


def test_training_rejects_an_encoder_that_is_not_allowed():
    with pytest.raises(InvalidInputError, match=MULTILINGUAL_ENCODER) as raised:
        train_model(generate_messages(["de"], 60)[0], encoders=EncoderRegistry(allowed=[DEFAULT_ENCODER]))
    assert "TOPICD_ENCODERS" in format_detail(raised.value)


def test_default_encoder_depends_on_the_languages():
    assert TrainingOptions().select_encoder(["en"]) == DEFAULT_ENCODER
    assert TrainingOptions().select_encoder(["en", "de"]) == MULTILINGUAL_ENCODER
    assert TrainingOptions(encoder="custom").select_encoder(["de"]) == "custom"


def test_unknown_language_error_lists_the_supported_codes():
    with pytest.raises(ValidationError, match="one of af, "):
        TrainingOptions(language="german")
