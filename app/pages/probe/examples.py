"""The Probe page's examples, which are model-written."""

SYNTAX = """One item on each line:

The keys [are|is] here.
He left. | Him left.
Bees make [MASK]. | honey
A plain sentence.

# A group's name

thing = keys, books
The {thing} [are|is] here."""

EXAMPLES = {
    "A template": """one = key, letter, picture
many = keys, letters, pictures
place = box, drawer
places = boxes, drawers

# One, near one
The {one} in the {place} [is|are] old.
# One, near many
The {one} in the {places} [is|are] old.
# Many, near one
The {many} in the {place} [are|is] old.
# Many, near many
The {many} in the {places} [are|is] old.""",
    "Cloze items": """# Capitals
land/city = France/Paris, Italy/Rome, Japan/Tokyo, Peru/Lima, Egypt/Cairo, Kenya/Nairobi, Australia/Canberra
The capital of {land} is [MASK]. | {city}

# Opposites
word/other = hot/cold, big/small, fast/slow, early/late, rich/poor, light/dark
The opposite of {word} is [MASK]. | {other}

# Animals
Bees make [MASK]. | honey | wax
Cows eat [MASK]. | grass | hay
A young cat is called a [MASK]. | kitten""",
    "Plain sentences": """# Garden paths
The horse raced past the barn fell.
The old man the boats.
While the man hunted the deer ran away.

# Made plain
The horse that was raced past the barn fell.
The old sailors man the boats.
While the man hunted, the deer ran away.""",
}
