"""The browser console and the JSON API. The pages call the API's functions, which call the gallery's."""
