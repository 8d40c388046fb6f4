"""Enough English and Russian to tell which words of a description carry meaning."""

import re

_GRAMMAR = """
a an the of to for in on at by with from as and or is are be it its this that these those
и в во на с со по для из от к о об у за или не это этот эта эти тот как что чтобы его её их то
"""
_FILLER = """
given specified specific certain some any all various different
use used using uses get gets return returns retrieve retrieves fetch fetches
do does run runs perform performs handle handles process processes make makes call calls provide provides
tool function method helper utility thing things stuff data info information value values input output result results
parameter parameters argument arguments request something useful etc todo tbd fixme description here
все всё данный заданный заданного заданному указанный указанного указанному некоторые разные различные какие нужные
получить получает получение вернуть возвращает выполнить выполняет делает делать обработать обрабатывает обработка
использовать используется вызывает инструмент функция метод утилита вспомогательная полезный полезная штука вещи
данные данных данными информация информацию значение значения результат результаты параметр параметры аргумент
запрос описание здесь
"""
_GRAMMAR_WORDS, _FILLER_WORDS = frozenset(_GRAMMAR.split()), frozenset(_FILLER.split())
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"  # In these scripts two signs count as a word.


def words(text: str) -> list[str]:
    """Split prose or an identifier, leaving out articles and prepositions, of which English has more than Russian."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    return [w for w in re.findall(rf"[{_UNSPACED}]{{1,2}}|[^\W_{_UNSPACED}]+", spaced) if w not in _GRAMMAR_WORDS]


def stems(text: str) -> set[str]:
    """Find the words that say something particular. Cut to five letters, most inflected forms meet."""
    return {_stem(word) for word in words(text) if word not in _FILLER_WORDS}


def _stem(word: str) -> str:
    return (re.sub("(?:s|[аеиоуыэюяйь]+|ов|ам|ами|ах|ом)$", "", word) or word)[:5]
