"""The tasks that are reported. No wording may be chosen by its results on these."""

from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, Field

from .task import Tasks

TASKS = Tasks()

NAMES = ["Helen Ward", "Omar Diaz", "Ruth Chen", "Felix Moore", "Priya Nair", "Jonas Weber"]
COMPANIES = ["Acme", "Globex", "Initech", "Hooli", "Vandelay", "Umbrella"]
TITLES = ["Silent River", "Winter Garden", "Paper Moon", "Broken Compass", "Glass Harbor"]
COUNTRIES = ["Kenya", "Brazil", "Norway", "Japan", "Canada", "Italy", "Peru"]
ANIMALS = ["lions", "zebras", "otters", "penguins", "camels", "wolves", "parrots"]
PUPILS = ["Alice", "Ben", "Chloe", "David", "Emma", "Frank", "Hugo"]


def joined(words):
    return " and ".join([", ".join(words[:-1]), words[-1]])


class Book(BaseModel):
    title: str
    author: str
    year: int


@TASKS.add("flat", Book, "Pull out the details of the book.")
def book(rng):
    title, author, year = rng.choice(TITLES), rng.choice(NAMES), rng.randint(1950, 2020)
    texts = [
        f'"{title}" was written by {author} in {year}.',
        f'In {year}, {author} published the novel "{title}".',
        f'I am reading "{title}" ({year}) by {author}.',
    ]
    return rng.choice(texts), {"title": title, "author": author, "year": year}


class Reading(BaseModel):
    sensor_id: str = Field(description="The code of the sensor")
    temperature: float = Field(description="Degrees Celsius")
    humidity: int = Field(ge=0, le=100, description="Percent")


@TASKS.add("flat", Reading, "Turn the log line into a reading.")
def reading(rng):
    sensor = f"{rng.choice('KTX')}{rng.randint(10, 99)}"
    degrees, humidity = rng.randint(100, 350) / 10, rng.randint(36, 95)
    texts = [
        f"Sensor {sensor} reports {degrees} C and {humidity}% humidity.",
        f"Humidity was {humidity}% and the temperature {degrees} C at sensor {sensor}.",
    ]
    return rng.choice(texts), {"sensor_id": sensor, "temperature": degrees, "humidity": humidity}


class Payment(BaseModel):
    """A transfer of money."""

    sender: str
    recipient: str
    amount: int = Field(gt=0)


@TASKS.add("flat", Payment, "Record the payment that the message reports.")
def payment(rng):
    (sender, recipient), amount = rng.sample(PUPILS, 2), rng.randint(10, 900)
    texts = [
        f"{sender} sent {amount} euros to {recipient}.",
        f"Yesterday {sender} paid {recipient} {amount} euros for the tickets.",
    ]
    return rng.choice(texts), {"sender": sender, "recipient": recipient, "amount": amount}


class Department(StrEnum):
    BILLING = "billing"
    SHIPPING = "shipping"
    LOGIN = "login"


class Ticket(BaseModel):
    department: Department


@TASKS.add("label", Ticket, "Route the support ticket to a department.")
def ticket(rng):
    texts = {
        "billing": ["I was charged twice on invoice {}.", "My bill is {} dollars too high."],
        "shipping": ["Parcel {} has not been delivered.", "When will you ship order {}?"],
        "login": ["I forgot the password for account {}.", "I cannot log in, error {}."],
    }
    label = rng.choice(list(texts))
    return rng.choice(texts[label]).format(rng.randint(100, 999)), {"department": label}


@TASKS.add("label", Literal["happy", "sad", "angry"], "Say how the writer feels.")
def feeling(rng):
    texts = {
        "happy": ["{} is coming to visit and I am delighted!", "What a joyful day with {}!"],
        "sad": ["{} moved away and I cried all night.", "I miss {} and feel so lonely."],
        "angry": ["{} lied to me and I am furious!", "I am so mad at {} I could scream."],
    }
    label = rng.choice(list(texts))
    return rng.choice(texts[label]).format(rng.choice(PUPILS)), label


@TASKS.add("list", list[str], "Which animals does the note name?")
def animals(rng):
    names = rng.sample(ANIMALS, rng.randint(2, 4))
    texts = ["At the zoo we saw {}.", "The keeper feeds the {} every morning."]
    return rng.choice(texts).format(joined(names)), names


class Result(BaseModel):
    student: str
    score: int = Field(ge=0, le=100)


@TASKS.add("list", list[Result], "Give each student's exam result.")
def results(rng):
    rows = [
        {"student": name, "score": rng.randint(40, 99)}
        for name in rng.sample(PUPILS, rng.randint(2, 3))
    ]
    verb = rng.choice(["scored", "got"])
    return joined([f"{row['student']} {verb} {row['score']}" for row in rows]) + ".", rows


class Employer(BaseModel):
    company: str
    country: str


class Employee(BaseModel):
    full_name: str
    employer: Employer


@TASKS.add("nested", Employee, "Find out who works where.")
def employee(rng):
    name, company, country = rng.choice(NAMES), rng.choice(COMPANIES), rng.choice(COUNTRIES)
    texts = [
        f"{name} works for {company} in {country}.",
        f"{company}, based in {country}, has hired {name}.",
    ]
    employer = {"company": company, "country": country}
    return rng.choice(texts), {"full_name": name, "employer": employer}


class Recipe(BaseModel):
    dish: str
    minutes: int = Field(description="Cooking time")
    ingredients: list[str]


@TASKS.add("nested", Recipe, "Summarise the recipe.")
def recipe(rng):
    dish, minutes = rng.choice(["soup", "stew", "curry", "pie"]), rng.randrange(15, 90, 5)
    foods = rng.sample(["carrots", "leeks", "beans", "rice", "garlic", "lentils"], 3)
    texts = [
        f"This {dish} takes {minutes} minutes. You need {joined(foods)}.",
        f"To make the {dish}, cook {joined(foods)} for {minutes} minutes.",
    ]
    return rng.choice(texts), {"dish": dish, "minutes": minutes, "ingredients": foods}


class Meeting(BaseModel):
    host: str
    weekday: str
    room: int | None = None


@TASKS.add("optional", Meeting, "Note down the meeting.")
def meeting(rng):
    host, day = rng.choice(NAMES), rng.choice(["Monday", "Tuesday", "Thursday", "Friday"])
    room = rng.choice([None, rng.randint(101, 450)])
    text = f"{host} is hosting a meeting on {day}{f' in room {room}' if room else ''}."
    return text, {"host": host, "weekday": day, "room": room}


class Shop(BaseModel):
    company: str
    phone: str | None = Field(default=None, description="Only if the text gives one")


@TASKS.add("optional", Shop, "Make a directory entry from the text.")
def shop(rng):
    company = rng.choice(COMPANIES)
    phone = rng.choice([None, f"555-01{rng.randint(10, 99)}"])
    if phone:
        texts = [f"You can call {company} on {phone}.", f"{company} takes orders at {phone}."]
    else:
        texts = [f"{company} opens at nine every day.", f"We buy our paper from {company}."]
    return rng.choice(texts), {"company": company, "phone": phone}


@TASKS.add("flat", float, "Return the weight of the parcel in kilograms.")
def weight(rng):
    kilos = rng.randint(11, 299) / 10
    texts = ["The parcel weighs {} kg.", "One box, {} kg, collected this afternoon."]
    return rng.choice(texts).format(kilos), kilos
