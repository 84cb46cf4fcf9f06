"""The tasks on which prompt wording is chosen."""

from typing import Literal

from pydantic import BaseModel, Field

from .task import Tasks

TASKS = Tasks()

FIRST = ["Maria", "Tom", "Aisha", "Kenji", "Laura", "Peter", "Nadia", "Oscar", "Grace", "Ivan"]
LAST = ["Lopez", "Baker", "Khan", "Sato", "Meyer", "Novak", "Reed", "Silva", "Young", "Berg"]
CITIES = ["Paris", "Denver", "Osaka", "Madrid", "Toronto", "Cairo", "Lima", "Oslo", "Dublin"]
THINGS = ["lamp", "kettle", "backpack", "keyboard", "blender", "chair", "camera", "toaster"]
FRUIT = ["apples", "pears", "lemons", "bananas", "oranges", "peaches", "plums", "mangoes"]


def full_name(rng):
    return f"{rng.choice(FIRST)} {rng.choice(LAST)}"


def in_words(items):
    return f"{', '.join(items[:-1])} and {items[-1]}"


class Person(BaseModel):
    name: str
    age: int
    city: str


@TASKS.add("flat", Person, "Extract the person described in the text.")
def person(rng):
    name, age, city = full_name(rng), rng.randint(19, 80), rng.choice(CITIES)
    text = rng.choice(
        [
            f"{name} is {age} years old and lives in {city}.",
            f"Last week I met {name}, a {age}-year-old from {city}.",
            f"Now living in {city}, {name} has just turned {age}.",
        ]
    )
    return text, {"name": name, "age": age, "city": city}


class Product(BaseModel):
    product: str = Field(description="What is being sold")
    price: float = Field(gt=0, description="Price in dollars")
    stock: int = Field(ge=0, description="Units left")


@TASKS.add("flat", Product, "Extract the product listing.")
def product(rng):
    thing, price, stock = rng.choice(THINGS), rng.randint(5, 90) + 0.5, rng.randint(2, 60)
    text = rng.choice(
        [
            f"The {thing} costs ${price:.2f} and we have {stock} in stock.",
            f"Only {stock} left: get this {thing} for ${price:.2f}.",
            f"For sale: {thing}, ${price:.2f} each, {stock} units available.",
        ]
    )
    return text, {"product": thing, "price": price, "stock": stock}


class Flight(BaseModel):
    """One flight."""

    flight_number: str
    origin: str = Field(description="City of departure")
    destination: str = Field(description="City of arrival")


@TASKS.add("flat", Flight, "Read the announcement and return the flight.")
def flight(rng):
    number = f"{rng.choice(['BA', 'LH', 'UA'])}{rng.randint(100, 999)}"
    start, end = rng.sample(CITIES, 2)
    text = rng.choice(
        [
            f"Flight {number} from {start} to {end} is now boarding.",
            f"{number} leaves {start} at noon and lands in {end}.",
        ]
    )
    return text, {"flight_number": number, "origin": start, "destination": end}


@TASKS.add("label", Literal["positive", "negative"], "Classify the sentiment of the review.")
def sentiment(rng):
    label, thing = rng.choice(["positive", "negative"]), rng.choice(THINGS)
    texts = {
        "positive": ["I love this {}, it is wonderful.", "Great {}, works perfectly.", "Best {}!"],
        "negative": ["This {} is terrible.", "Awful {}, it broke in a day.", "I hate this {}."],
    }
    return rng.choice(texts[label]).format(thing), label


class Article(BaseModel):
    topic: Literal["sports", "cooking", "weather"]


@TASKS.add("label", Article, "What is the topic of this sentence?")
def topic(rng):
    texts = {
        "sports": ["The {} team won the football match.", "{} hosts the tennis final."],
        "cooking": ["A recipe from {}: fry the onions in butter.", "Chefs in {} bake the bread."],
        "weather": ["Heavy rain and wind are expected in {}.", "Snow is forecast for {}."],
    }
    label = rng.choice(list(texts))
    return rng.choice(texts[label]).format(rng.choice(CITIES)), {"topic": label}


@TASKS.add("list", list[str], "List the cities mentioned in the text.")
def cities(rng):
    names = rng.sample(CITIES, rng.randint(2, 4))
    text = rng.choice(["We travelled to {} last summer.", "The firm has offices in {}."])
    return text.format(in_words(names)), names


class Purchase(BaseModel):
    item: str
    quantity: int = Field(ge=1)


@TASKS.add("list", list[Purchase], "Extract every item in the order.")
def order(rng):
    rows = [
        {"item": fruit, "quantity": rng.randint(2, 12)}
        for fruit in rng.sample(FRUIT, rng.randint(2, 3))
    ]
    text = rng.choice(["Please send {}.", "I would like to buy {}."])
    return text.format(in_words([f"{row['quantity']} {row['item']}" for row in rows])), rows


class Address(BaseModel):
    street: str
    city: str


class Customer(BaseModel):
    name: str
    address: Address


@TASKS.add("nested", Customer, "Extract the customer and their address.")
def customer(rng):
    name, city = full_name(rng), rng.choice(CITIES)
    street = f"{rng.randint(2, 99)} {rng.choice(['Oak', 'Mill', 'King', 'Park'])} Street"
    text = rng.choice([f"{name} lives at {street}, {city}.", f"Ship to {name}, {street}, {city}."])
    return text, {"name": name, "address": {"street": street, "city": city}}


class Team(BaseModel):
    team: str
    members: list[str] = Field(description="First names")


@TASKS.add("nested", Team, "Extract the team.")
def team(rng):
    name = rng.choice(["Falcons", "Tigers", "Comets", "Wolves"])
    members = rng.sample(FIRST, rng.randint(2, 4))
    text = rng.choice([f"The {name} are {{}}.", f"{{}} play for the {name}."])
    return text.format(in_words(members)), {"team": name, "members": members}


class Contact(BaseModel):
    name: str
    email: str | None = None


@TASKS.add("optional", Contact, "Extract the contact. Leave out what is not given.")
def contact(rng):
    name = full_name(rng)
    if rng.random() < 0.5:
        text = rng.choice([f"Ask for {name} at the front desk.", f"{name} called this morning."])
        return text, {"name": name, "email": None}
    email = f"{name.split()[0].lower()}{rng.randint(1, 99)}@example.com"
    text = rng.choice([f"Write to {name} at {email}.", f"{name} ({email}) sent the file."])
    return text, {"name": name, "email": email}


class Car(BaseModel):
    make: str
    color: str
    year: int | None = Field(default=None, description="Model year, if stated")


@TASKS.add("optional", Car, "Describe the car in the advert.")
def car(rng):
    make = rng.choice(["Toyota", "Ford", "Volvo", "Honda", "Fiat"])
    color = rng.choice(["red", "blue", "green", "white", "black"])
    year = rng.choice([None, rng.randint(1998, 2022)])
    text = f"Selling my {color} {make}{f' from {year}' if year else ''}, in good condition."
    return text, {"make": make, "color": color, "year": year}


@TASKS.add("flat", int, "How many guests does the booking name?")
def guests(rng):
    count = rng.randint(2, 30)
    text = rng.choice(["A table for {} guests, please.", "We will be {} people on Friday."])
    return text.format(count), count
