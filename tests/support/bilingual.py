"""Model-written messages on four topics, in English, German and Chinese. None is a translation of another."""

import random

SENTENCES = {
    "en": [
        """The bank charged a fee on my credit card.|I asked the bank for a loan.|The interest on my savings is low.
        |My account was blocked after a transfer.|We pay the mortgage from our account.|A cash machine ate my card.""",
        """The striker scored a goal in the match.|Our team lost the football match.|The referee gave them a penalty.
        |The coach was proud of his players.|The fans were singing in the stadium.|They are top of the league.""",
        """The doctor gave me medicine for the fever.|She had surgery at the hospital.|The nurse looked after a patient.
        |I have a cough and a headache.|The vaccine protects against the virus.|He is ill and waits for a diagnosis.""",
        """We bake the bread in a hot oven.|Fry the onions with some garlic.|This recipe needs flour and butter.
        |The soup tastes of too much salt.|I cook pasta with a tomato sauce.|There is sugar and cream in the cake.""",
    ],
    "de": [
        """Die Bank hat mein Konto gesperrt.|Ich habe eine Gebühr für die Überweisung bezahlt.|Der Kredit ist zu teuer.
        |Die Zinsen sind wieder gestiegen.|Meine Kreditkarte wurde nicht angenommen.|Ich möchte mein Geld anlegen.""",
        """Der Torwart hat den Elfmeter gehalten.|Die Mannschaft hat das Spiel gewonnen.|Das Stadion war ausverkauft.
        |Der Trainer ist mit dem Stürmer zufrieden.|Der Fußballverein steigt in die Liga auf.|Es fiel nur ein Tor.""",
        """Der Arzt hat mir Tabletten verschrieben.|Sie liegt nach der Operation im Krankenhaus.|Das Kind hat Fieber.
        |Der Patient klagt über Schmerzen.|Die Impfung schützt vor der Grippe.|Die Krankheit ist nicht ansteckend.""",
        """Der Kuchen muss noch in den Ofen.|Ich koche eine Suppe mit Gemüse.|Der Teig wird aus Mehl und Eiern gemacht.
        |Das Fleisch wird in der Pfanne gebraten.|Die Soße schmeckt nach Pfeffer.|Wir essen Kartoffeln mit Käse.""",
    ],
    "zh": [
        "银行冻结了我的账户。|信用卡的手续费太高。|我想申请住房贷款。|存款利息又下降了。|转账一直没有到账。|取款机不出现金。",
        "球队赢得了足球比赛。|前锋踢进两个球。|裁判判罚了点球。|教练表扬了守门员。|球迷坐满了体育场。|他们是联赛冠军。",
        "医生给病人开了药。|她在医院做了手术。|孩子发烧又咳嗽。|疫苗可以预防流感。|护士正在照顾患者。|这种疾病需要治疗。",
        "蛋糕还在烤箱里。|先把洋葱和大蒜炒香。|这个菜谱需要面粉。|汤里的盐放多了。|晚饭吃鸡蛋面条。|牛肉要用酱油炖。",
    ],
}


def generate_messages(languages, count, seed=0):
    """Return `count` texts of two sentences, their topics and their languages."""
    generator = random.Random(seed)
    labels = [(generator.randrange(4), generator.choice(languages)) for _ in range(count)]
    texts = [
        " ".join(sentence.strip() for sentence in generator.sample(SENTENCES[language][topic].split("|"), 2))
        for topic, language in labels
    ]
    return texts, *zip(*labels, strict=True)
