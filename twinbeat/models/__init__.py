"""The models. Each is imported when it is asked for, so that a query loads only its own."""

BUILT_IN = {
    "ease": "twinbeat.models.ease.ease:Ease",
    "item-knn": "twinbeat.models.knn.item_knn:ItemKnn",
    "user-knn": "twinbeat.models.knn.user_knn:UserKnn",
    "next-item": "twinbeat.models.next_item:NextItem",
    "als": "twinbeat.models.factorisation.als:Als",
    "word2vec": "twinbeat.models.word2vec.word2vec:Word2vec",
    "siamese": "twinbeat.models.siamese.siamese:Siamese",
    "svd": "twinbeat.models.factorisation.svd:Svd",
    "c5": "twinbeat.models.c5.c5:C5",
    "popular": "twinbeat.models.popular:Popular",
}
"""In order of preference, for a question that names no model."""
