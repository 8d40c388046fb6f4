"""Enough English and Russian to tell which words of a description carry meaning."""

import re

_FILLER = """
a an the of to for in on at by with from as and or is are be it its this that these those given specified specific
certain some any all various different use used using uses get gets return returns retrieve retrieves fetch fetches
do does run runs perform performs handle handles process processes make makes call calls provide provides
tool function method helper utility thing things stuff data info information value values input output result results
parameter parameters argument arguments request something useful etc todo tbd fixme description here
и в во на с со по для из от к о об у за или не это этот эта эти тот все всё как что чтобы его её их
данный заданный заданного заданному указанный указанного указанному некоторые разные различные какие нужные то
получить получает получение вернуть возвращает выполнить выполняет делает делать обработать обрабатывает обработка
использовать используется вызывает инструмент функция метод утилита вспомогательная полезный полезная штука вещи
данные данных данными информация информацию значение значения результат результаты параметр параметры аргумент
запрос описание здесь
"""
_FILLER_WORDS = frozenset(_FILLER.split())
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"  # scripts without spaces, where two signs count as a word


def stems(text: str) -> set[str]:
    """Find the meaningful words of prose or an identifier. Cut to five letters, most inflected forms meet."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    words = re.findall(rf"[{_UNSPACED}]{{1,2}}|[^\W_{_UNSPACED}]+", spaced)
    return {_stem(word) for word in words if word not in _FILLER_WORDS}


def _stem(word: str) -> str:
    return (re.sub("(?:s|[аеиоуыэюяйь]+|ов|ам|ами|ах|ом)$", "", word) or word)[:5]
