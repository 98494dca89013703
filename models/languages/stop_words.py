"""Stop word lists.

Published English lists also drop words that are some corpus's topic ("bill", "interest", "computer", "top"), so this
one has only function words and generic verbs and adverbs. The other lists are Stopwords ISO's, with corrections.
"""

from collections.abc import Sequence
from functools import cache

import stopwordsiso

_ENGLISH = """
    an the this that these those some any each every either neither both all another other others such no none own same
    few many much more most less least several enough
    me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself she her hers
    herself it its itself they them their theirs themselves one ones who whom whose which what whatever whoever
    whichever someone somebody something anyone anybody anything everyone everybody everything nobody nothing
    thing things
    am is are was were be been being have has had having do does did doing done
    can cannot could may might must shall should will would ought
    ll re ve im ive dont doesnt didnt cant wont isnt arent wasnt havent hasnt wouldnt couldnt shouldnt thats youre
    about above across after against along among amongst around as at before behind below beside besides between beyond
    by despite down during except for from in inside into near of off on onto out over per since than through throughout
    till to toward towards under until up upon via with within without
    and but or nor so yet if unless because although though while whereas whether when whenever where wherever why how
    then thus hence therefore however moreover furthermore nevertheless otherwise instead meanwhile
    thereby therein thereof thereto therefrom thereon hereby herein herewith heretofore whereby wherein
    here there now again already also always ever never often sometimes still just only even too very quite rather
    almost really actually probably perhaps maybe else anyway indeed not yes well
    get gets got getting gotten go goes going went gone let lets say says said make makes made making
    like want wants wanted know think seem seems seemed
    please thanks thank hello hi dear regards oh ok okay etc eg ie et al
"""

ENGLISH_STOP_WORDS = frozenset(_ENGLISH.split())
# English titles and names bring these into every language.
_ENGLISH_LOANWORDS = frozenset({"the", "of", "and", "for", "with", "from", "to", "you", "your", "this", "that"})

# Content words that Stopwords ISO lists.
_CONTENT_WORDS = {
    "ar": "أب أخ زيارة عين قوة صباح مساء سنة سنوات الوقت اعادة للامم لوكالة لقاء نهاية حار عَدَسْ رُبَّ قطّ",
    "bg": "автентичен време глас евтин екип живот мек месец мокър новина син смях юмрук",
    "bn": "কাজ কাজে বন দিন উত্তর চেষ্টা ব্যবহার বক্তব্য প্রাথমিক",
    "cs": "clanek clanku clanky design email strana tema tipy téma večer zpravy zprávy článek články článku",
    "da": "far mand",
    "de": "dasein gott mann mensch menschen mittel ordnung recht rechte rechten startseite suche tag uhr zeit",
    "es": "acuerdo cuenta dia día dias días empleo estado estados horas lugar pais tiempo trabajar trabajo valor",
    "fa": "حق خدمات راه روز زمان مجانی مردم نام",
    "fr": "essai force parole personnes pièce retour stop valeur voie état",
    "he": "דרך נגר עז",
    "hi": "घर वर्ग वरग साबुत",
    "hu": "cikk cikkek cikkeket lehetőség",
    "id": "bapak bekerja bulan hari ibu jawaban jumlah kasus masalah masalahnya pertanyaan tahun tempat waktu",
    "it": """ansa anticipo attesa città citta consiglio cortesia forza futuro gruppo mondo nome paese piedi posto press
        registrazione tempo titolo uomo vita""",
    "ko": "시간 아이 전자 시각 양자 타인 팔 구토하다 토하다 도착하다",
    "mr": "काम माहिती पाटील",
    "ms": """acara air akhbar aktiviti alam amerika anak anggota antarabangsa asean asia australia bahan bandar bank
        barangan bursa cadangan china dagangan dana dasar derivatives dewan dolar dunia ekonomi eksekutif eksport faedah
        global harga hasil hubungan indeks india indonesia industri islam isu jabatan jalan jawatan jawatankuasa jepun
        jualan kadar kaunter kawasan kementerian kemudahan kenaikan keputusan kerajaan kereta kerja kerjasama kes
        keselamatan kesihatan ketua keuntungan kewangan kontrak kos kuasa kumpulan laporan mahkamah majlis makanan
        maklumat malaysia masalah masyarakat mata media menteri mesyuarat minyak modal nasional negara negeri niaga
        nilai operasi pameran parlimen parti pasaran pasukan pegawai pejabat pekerja pelabur pelaburan pelancongan
        pelanggan peluang pembangunan pembinaan pemimpin pendapatan pendidikan penduduk penerbangan pengarah pengeluaran
        pengerusi pengguna pengurusan peniaga perdagangan perjanjian perkhidmatan perladangan permintaan perniagaan
        persidangan pertubuhan pertumbuhan perusahaan peserta pinjaman polis politik presiden prestasi produk program
        projek proses pusat rakan rakyat ringgit rumah sabah saham sarawak sawit sektor sekuriti singapura sistem
        sokongan sukan sumber syarikat tanah tawaran teknologi tenaga thailand tunai untung wang wanita wilayah""",
    "no": "arbeid folk makt navn punkt tid tilstand verdi",
    "pt": """apoio área caminho conselho corrente estado grupo local nome obra povo sistema trabalhar trabalho
        valor viagem""",
    "ro": "acord fata halbă noroc spate timp vreme",
    "ru": """вечер вода война время глаз голова голос город дверь деньги дорога друг душа жена женщина жизнь земля книга
        комната лицо мать машина место мира москва народ нога ночь окно отец плечо работа работать ребенок россия рука
        русский свет сила советский стол страна товарищ улица утро""",
    "sl": "datum gospa gospod leto mesec stran",
    "sv": "beslut dag dagar nummer",
    "sw": "sauti watu",
    "tr": "iş kaynak yüz",
    "vi": "bà bài bác bông cha chuyện cây cơ nhà ngọt người răng sạch số việc",
}
# Stop words that it lacks. Its Urdu list is in a font-specific encoding, and it has no Tamil.
_MISSING_STOP_WORDS = {
    "ar": "أنا أنت نحن هم كانت يكون لكن لأن أريد جدا",
    "de": "bitte danke hallo gibt's laut etwa sowohl bzw obwohl seither zudem derzeit bislang",
    "es": "gracias hola favor",
    "fr": "bonjour qu lorsqu puisqu quelqu hui",
    "hi": "मैं मुझे मेरा मेरी मेरे हम हमें हमारा हमारी हमारे तुम आपका आपकी आपके गई गए गयी रहा रही हूँ हूं क्या क्यों अब",
    "ms": """aku anda awak boleh dia hendak kalau kamu ke kenapa lah mesti nak pun sangat sebab sila sini tak tapi telah
        tolong""",
    "ta": """ஒரு என்று மற்றும் இந்த இது என்ற கொண்டு என்பது பல ஆகும் அல்லது அவர் நான் உள்ள அந்த இவர் என முதல் என்ன
        இருந்து சில என் போன்ற வேண்டும் வந்து இதன் அது அவன் அவள் தான் என்னும் மேலும் பின்னர் கொண்ட இருக்கும் தனது உள்ளது
        போது அதன் தன் பிறகு அவர்கள் வரை நீ ஆகிய இருந்தது உள்ளன இருந்த மிகவும் மிக இங்கு மீது ஓர் இவை பற்றி வேறு இரு
        இதில் போல் இப்போது மட்டும் மேல் எனக்கு எனது இன்னும் ஆனால் ஏன் யார் எல்லாம் அங்கு நாம் நாங்கள் நீங்கள் இல்லை""",
    "th": "ฉัน ผม ดิฉัน คุณ ครับ ค่ะ คะ นะ",
    "uk": "на не по за це ця ці цього його мене мені мій моя вже ще або якщо щоб тому тут там дуже які яка від при",
    "ur": """کا کی کے کو میں سے نے پر اور ہے ہیں تھا تھی تھے یہ وہ اس ان ایک بھی نہیں تو ہی کہ جو کر کیا گیا گئی ہو ہوا
        لیے لئے ساتھ بعد تک یا لیکن اگر ہم آپ مجھے میرا میری اپنے اپنی رہا رہی رہے گا گی گے بہت کچھ کوئی""",
}

STOP_WORD_LANGUAGES = frozenset(stopwordsiso.langs()) | frozenset(_MISSING_STOP_WORDS)


def get_stop_words(languages: Sequence[str]) -> frozenset[str]:
    """Return the union of the lists. It applies to every text, or German "die" would rank high in every topic."""
    return _ENGLISH_LOANWORDS.union(*map(get_language_stop_words, languages))


@cache
def get_language_stop_words(language: str) -> frozenset[str]:
    if language == "en":
        return ENGLISH_STOP_WORDS
    listed = {*stopwordsiso.stopwords(language), *_MISSING_STOP_WORDS.get(language, "").split()}
    return frozenset(listed.difference(_CONTENT_WORDS.get(language, "").split()))
